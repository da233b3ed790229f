orchestrator:
  agent_model:
    type: aoai
    deployment: agent
    endpoint_url: ${MODEL_URL}/chat/completions
    temperature: 0.5
    price: {input: 2.5, output: 10}
user_model: {type: aoai, deployment: user, endpoint_url: "${MODEL_URL}/chat/completions"}
judge_model: {type: aoai, deployment: judge, endpoint_url: "${MODEL_URL}/chat/completions"}
