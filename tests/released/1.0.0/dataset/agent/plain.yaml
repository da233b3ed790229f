system_instructions: Do what the user asks, with the tools.
builtin_tools: []
