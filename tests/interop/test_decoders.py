import hub_models as hub, torch, transformers


def llama(folder):
    c = transformers.LlamaConfig(
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=4096,
        tie_word_embeddings=True,
        **hub.TOKENS,
    )
    m = hub.tiny(transformers.LlamaForCausalLM, c, 0)
    hub.save(m, folder, torch.float16, with_tokenizer=True)
    i = hub.text_inputs(0, hub.VOCABULARY, 6)
    hub.write_golden(folder, i, hub.outputs_of(m, i), m, i["input_ids"][0].tolist(), with_gguf=True)


FIXTURES = {"llama": llama}
