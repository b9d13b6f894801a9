tilewright_tool(pto-pack main.cpp LINK TilewrightPacking TilewrightSystem)
