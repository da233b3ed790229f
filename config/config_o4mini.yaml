# Azure OpenAI. Set AZURE_OPENAI_ENDPOINT (https://ACCOUNT.openai.azure.com) and AZURE_OPENAI_API_KEY.
# To sign in with `az login` instead of a key, replace each `headers` entry with `credential: az-cli`.

# Start it with `tb mcp-start`, or delete this line and `tb infer` runs the tools itself.
mcp_proxy: {endpoint_url: "http://127.0.0.1:7111", timeout: 300}

orchestrator:
  agent_model:
    # A model that takes tools only on the Responses API is asked there instead.
    type: aoai
    deployment: ${AGENT_DEPLOYMENT:-gpt-6-luna}
    endpoint_url: ${AZURE_OPENAI_ENDPOINT}/openai/v1/chat/completions
    headers:
      api-key: ${AZURE_OPENAI_API_KEY}
    is_reasoning: true
    reasoning_effort: medium
    max_completion_tokens: 16384
    disabled_params: [parallel_tool_calls]
    timeout: 600

user_model:
  type: aoai
  deployment: ${USER_DEPLOYMENT:-gpt-6-luna}
  endpoint_url: ${AZURE_OPENAI_ENDPOINT}/openai/v1/chat/completions
  headers:
    api-key: ${AZURE_OPENAI_API_KEY}
  # A model that reasons takes no temperature.
  temperature: null

judge_model:
  type: aoai
  deployment: ${JUDGE_DEPLOYMENT:-gpt-6-luna}
  endpoint_url: ${AZURE_OPENAI_ENDPOINT}/openai/v1/chat/completions
  headers:
    api-key: ${AZURE_OPENAI_API_KEY}
  temperature: null
