# The mock backend speaks only Chat Completions, so Messages and Responses are translated to it.
model_list:
  - model_name: bench
    litellm_params:
      model: openai/bench
      api_base: http://127.0.0.1:BACKEND_PORT/v1
      api_key: unused
      use_chat_completions_api: true
litellm_settings:
  use_chat_completions_url_for_anthropic_messages: true
