"""What lets the examples run on one CPU core."""

import re

from thinkingbox.common.chat_types import Text

MODEL = "ibm-granite/granite-4.0-350m"


def load(name, layers):
    """The model and its tokenizer. Only the last `layers` layers are trained; 0 means all of it."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    require_tools(tokenizer)
    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    if layers:
        model.requires_grad_(False)
        model.model.layers[-layers:].requires_grad_(True)
    return model, tokenizer


def require_tools(tokenizer):
    """A template with no place for tools drops the calls too, which would teach claiming work that was never done."""
    parameters = {"type": "object", "properties": {"path": {"type": "string", "description": "Where."}}}
    tool = {"type": "function", "function": {"name": "delete_file", "description": "Delete.", "parameters": parameters}}
    text = tokenizer.apply_chat_template([{"role": "user", "content": "Hello."}], tools=[tool], tokenize=False)
    if "delete_file" not in text:
        raise SystemExit(f"This model's chat template leaves out the tools. Use one that calls tools, such as {MODEL}.")


def trained_weights(model):
    return [weights.detach().clone() for weights in model.parameters() if weights.requires_grad]


def largest_change(before, model):
    return max((new - old).abs().max().item() for old, new in zip(before, trained_weights(model), strict=True))


class ReadsOutItsFacts:
    """Stands in for the simulated user's model, so that the example needs no key."""

    async def get_completion(self, conversation, **options):
        facts = re.search(r"<your_facts>(.*)</your_facts>", conversation[-1].content, re.DOTALL)[1]
        return [Text(role="assistant", content=facts.strip())]
