tilewright_tool(pto-run main.cpp LINK TilewrightDriver)
