"""The use cases, one function per tool. They know neither MCP nor the terminal."""
