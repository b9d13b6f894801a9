tilewright_tool(ptoas main.cpp LINK TilewrightDriver)
