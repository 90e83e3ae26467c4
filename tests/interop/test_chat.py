"""Chat templates give the text that transformers' apply_chat_template gives."""

import json
import os
import re
import subprocess

import chat_cases
import llama_cpp_peer
import pytest
import transformers
from emberscope import run
from test_real_encoders import folder_of

TINY = chat_cases.FIXTURES.parent / "hub" / "llama"


@pytest.fixture
def compare(tmp_path):
    """Checks one template on one conversation, and tells whether both sides rendered it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY)

    def check(template, conversation, may_lack=False):
        (tmp_path / "chat.jinja").write_bytes(template.encode())
        (tmp_path / "chat.json").write_text(json.dumps(conversation))
        arguments = ["tokenize", TINY, "--chat-template", tmp_path / "chat.jinja", "--messages", tmp_path / "chat.json"]
        expected = chat_cases.rendered(tokenizer, template, conversation)
        if expected is None:
            assert re.search(r"chat\.jinja, line \d+", run(*arguments, status=2).stderr)
            return False
        done = subprocess.run([os.environ["EMBERSCOPE_CLI"], *arguments, "--json"], capture_output=True, text=True)
        if may_lack and re.search(r"line \d+, column \d+: Emberscope's chat templates lack", done.stderr):
            return False
        assert done.returncode == 0, done.stderr + template
        actual = json.loads(done.stdout)["text"]
        # Some templates tell the time, which may have moved on.
        assert actual == expected or actual == chat_cases.rendered(tokenizer, template, conversation), template
        return True

    return check


def test_the_goldens_are_those_of_transformers():
    assert (chat_cases.FIXTURES / "goldens.json").read_text() == chat_cases.goldens()


@pytest.mark.parametrize("name", chat_cases.CONVERSATIONS)
def test_real_templates(compare, name):
    files = sorted((llama_cpp_peer.source() / "models" / "templates").glob("*.jinja"))
    rendered = [file for file in files if compare(file.read_text(), chat_cases.CONVERSATIONS[name])]
    assert len(rendered) >= 40


def test_random_templates(compare):
    conversation = chat_cases.CONVERSATIONS["question"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY)
    templates = [chat_cases.random_template(seed) for seed in range(400)]
    valid = [each for each in templates if chat_cases.rendered(tokenizer, each, conversation) is not None]
    assert sum(compare(each, conversation, may_lack=True) for each in valid) > 150


@pytest.mark.parametrize("name", ["question", "turns", "finished"])
def test_a_models_own_template_gives_its_ids(tmp_path, name):
    folder = folder_of("HuggingFaceTB/SmolLM2-135M-Instruct")
    settings = {"add_generation_prompt": True} | chat_cases.CONVERSATIONS[name]
    (tmp_path / "chat.json").write_text(json.dumps(settings))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = tokenizer.apply_chat_template(settings.pop("messages"), **settings)["input_ids"]
    for path in (folder, llama_cpp_peer.gguf_of(folder)):
        assert (
            json.loads(run("tokenize", path, "--messages", tmp_path / "chat.json", "--json").stdout)["ids"] == expected
        )
