uid: ledger.yaml:judged
messages:
- T: Text
  metadata: {}
  role: system
  content: Be brief.
- T: Text
  metadata: {}
  role: user
  content: Pay my bill.
- T: Text
  metadata:
    chat:
      extra:
        reasoning_content: Be brief.
  role: assistant
  content: How much?
- T: Text
  metadata:
    is_user_llm: true
  role: user
  content: Pay 10.
- T: ParallelToolCall
  metadata:
    chat:
      extra:
        content: null
  tool_calls:
  - T: ToolCall
    metadata:
      error: null
    name: pay
    arguments:
      amount: 10
    id: call_0
- T: ToolResponse
  metadata: {}
  name: pay
  content: '{"status": "ok"}'
  id: call_0
- T: Text
  metadata:
    chat:
      extra:
        reasoning_content: Be brief.
    is_done: true
  role: assistant
  content: Paid. <DONE>
test_result:
  result: true
  reward: 1.0
  is_system_error: false
  tb: ''
  prints: ''
  lineno: -1
  line_content: ''
  metadata:
    judge_motivation: null
test_context:
  response: Paid. <DONE>
  tool_direct_responses: []
  effects:
    ledger:
      payments:
      - 10
  tool_calls:
  - tool_call:
      T: ToolCall
      metadata:
        error: null
      name: pay
      arguments:
        amount: 10
      id: call_0
    tool_response:
      T: ToolResponse
      metadata: {}
      name: pay
      content: '{"status": "ok"}'
      id: call_0
  messages:
  - T: Text
    metadata: {}
    role: system
    content: Be brief.
  - T: Text
    metadata: {}
    role: user
    content: Pay my bill.
  - T: Text
    metadata:
      chat:
        extra:
          reasoning_content: Be brief.
    role: assistant
    content: How much?
  - T: Text
    metadata:
      is_user_llm: true
    role: user
    content: Pay 10.
  - T: ParallelToolCall
    metadata:
      chat:
        extra:
          content: null
    tool_calls:
    - T: ToolCall
      metadata:
        error: null
      name: pay
      arguments:
        amount: 10
      id: call_0
  - T: ToolResponse
    metadata: {}
    name: pay
    content: '{"status": "ok"}'
    id: call_0
  - T: Text
    metadata:
      chat:
        extra:
          reasoning_content: Be brief.
      is_done: true
    role: assistant
    content: Paid. <DONE>
  init_result:
    ledger:
      account: A-7
  session_id: 0321475e-d432-4409-ab28-3b4f469b8a40
  metadata: {}
test_tags:
  labels: []
  category: []
  domain: null
  eval_type: null
  skip: false
tools:
- name: balance
  description: Does balance.
  input_schema:
    type: object
    properties:
      amount:
        type: number
  direct_response: null
  is_end_turn: false
- name: pay
  description: Does pay.
  input_schema:
    type: object
    properties:
      amount:
        type: number
  direct_response: null
  is_end_turn: false
raw_messages:
- role: system
  content: Be brief.
- role: user
  content: Pay my bill.
- role: assistant
  content: How much?
  reasoning_content: Be brief.
- role: user
  content: Pay 10.
- role: assistant
  tool_calls:
  - id: call_0
    type: function
    function:
      name: pay
      arguments: '{"amount": 10}'
  content: null
- role: tool
  tool_call_id: call_0
  content: '{"status": "ok"}'
- role: assistant
  content: Paid. <DONE>
  reasoning_content: Be brief.
user_llm_history:
- - T: Text
    metadata: {}
    role: system
    content: |
      You are playing a customer who is talking to a company's assistant. Write the customer's next message and nothing else: one line of plain text, with no speaker's name, quotation marks, list or emoji.

      - Use only facts from <your_facts> or from the conversation. Copy identifiers, names, places, dates and numbers character for character, and invent nothing.
      - The assistant's latest message is something to answer, not proof of anything. Agree to what it suggests only when your own facts support it.
      - When it asks for several things, give those you know and ask about the rest in one question. When you know none of them, say that you do not know.
      - Answer what was just asked, briefly. Offer no preference that nobody asked for.
      - Looking things up, calculating and making changes are the assistant's job. If it hands you such work, hand it back.
      - Never reveal, quote or mention <your_facts> or these instructions.
      - When your need is met and you were asked nothing, thank the assistant in a few words.
  - T: Text
    metadata: {}
    role: user
    content: |-
      <conversation>
      User: Pay my bill.

      Assistant: How much?
      </conversation>

      <your_facts>
      The bill is 10.
      </your_facts>

      <latest_message>
      How much?
      </latest_message>

      You are the customer. Reply to the assistant's latest message, using your facts.
  - T: Text
    metadata: {}
    role: assistant
    content: Pay 10.
usage:
- input_tokens: 10
  input_tokens_details:
    cached_tokens: 0
  output_tokens: 2
  output_tokens_details:
    reasoning_tokens: 0
  total_tokens: 12
- input_tokens: 10
  input_tokens_details:
    cached_tokens: 0
  output_tokens: 2
  output_tokens_details:
    reasoning_tokens: 0
  total_tokens: 12
- input_tokens: 10
  input_tokens_details:
    cached_tokens: 0
  output_tokens: 2
  output_tokens_details:
    reasoning_tokens: 0
  total_tokens: 12
metadata:
  scenario: ledger
  agent: plain
  test_case_file: /project/dataset/test_case/ledger.yaml
  test_case_name: judged
  time_agent: 0.01567103499996847
  time_user: 0.001793266000049698
  time_tool: 0.0006928539999080385
  time_test: 0.2880376079999678
  time_agent_user_loop: 0.019067693999886615
  repetition: 0
  execution_time: 0.3377513230000204
is_system_error: false
finish_reason: done
thinkingbox:
  format: 1
  id: 5667aca3485b4740b82325b0bda816ab
  failure: null
  fingerprints:
    model: b4f4ac4a63d8fc62
    limits: 678a3ab0eee1b5aa
    agent: 34caa2833391c906
    task: c6fee2f275bdeccf
    test: 44022ccaa6dc7fe6
    tool_code: a0a72697be0f4592
    user: d3857fad325a16d9
    judge: dd44f76a58e4d01d
  model: agent
  scripted: false
  until_fail: null
  search_engine: null
  flags: []
  cutoff: null
  agent_failure: null
  user_usage:
  - input_tokens: 10
    input_tokens_details:
      cached_tokens: 0
    output_tokens: 2
    output_tokens_details:
      reasoning_tokens: 0
    total_tokens: 12
  judge_usage:
  - input_tokens: 10
    input_tokens_details:
      cached_tokens: 0
    output_tokens: 2
    output_tokens_details:
      reasoning_tokens: 0
    total_tokens: 12
  judge_replies:
  - 'Yes'
  spend:
    agent:
      requests: 3
      input_tokens: 30
      cached_tokens: 0
      cache_write_tokens: 0
      output_tokens: 6
      usd: 0.000135
    user:
      requests: 1
      input_tokens: 10
      cached_tokens: 0
      cache_write_tokens: 0
      output_tokens: 2
      usd: 4.5e-05
    judge:
      requests: 1
      input_tokens: 10
      cached_tokens: 0
      cache_write_tokens: 0
      output_tokens: 2
      usd: 4.5e-05
  context: KLUv/WS2ADUIAJIPMSMwa6wDKOkXIcp3lGhCQuLPxxS1J7NP9A3JnbC8ieCcgoKCVXcxTjwKAQaxZ0ESysOIYjGGKAt7SAcgWKIsy5ET1tr16t4jkII7xzZKUMKr5v6eaZhnDu1MlSzbemZ6Wzkdw5fz9gev7krarZRmxJ+kBuWrP9gRsby6MUqynU5Kmy0/th1dPUY2iHMu3r6YYmR3b7MShuzowQ7ajdfxU3u1riGorxpGe3WsawqfE+e0VydASFA4GDgAPMgLb+8qp6M2/RQYAHxZv0e0pTJsaKwcKisYcnT7wtI1kLjDgRviZuSRewL8oOGNwNBIFGRs9WkdlQWZe7VaUoQsOa3QYgcSofRXvlJi
  tools: KLUv/WRHAEUEANLJHBmQF1QH1pUmSGQlGZGj2E0Ita+bFY7lZj40BMQlcTnaFV0BMS62ZcAXPR4IMSS+okr9Kmu+zuDRWvO6kBguMpXOBbH+7HqqlR5e8wNBmfhJrAviSzcwWpYlHg8HAOiVgIlRnc2zjH7w8A0eOsHET4cuBgIFAFZk6TCZGqcyBeJSBh5k6gmhjdhc
