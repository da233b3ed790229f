# OpenAI. Set OPENAI_API_KEY.

orchestrator:
  agent_model:
    type: aoai_responses
    deployment: ${AGENT_MODEL:-gpt-6-luna}
    endpoint_url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}/responses
    credential:
      api_key: ${OPENAI_API_KEY}
    is_reasoning: true
    reasoning_effort: medium
    # `summary` shows the reasoning in transcripts, if OpenAI has verified your organisation.
    reasoning_source: none
    temperature: null
    max_completion_tokens: 16384
    timeout: 600

user_model:
  type: aoai
  deployment: ${USER_MODEL:-gpt-6-luna}
  endpoint_url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}/chat/completions
  credential:
    api_key: ${OPENAI_API_KEY}
  # A model that reasons takes no temperature.
  temperature: null

judge_model:
  type: aoai
  deployment: ${JUDGE_MODEL:-gpt-6-luna}
  endpoint_url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}/chat/completions
  credential:
    api_key: ${OPENAI_API_KEY}
  temperature: null
