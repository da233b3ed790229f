"""The options that choose models."""

import click

from thinkingbox.cli.options.common import PATH, together

config_option = click.option("-c", "--config", type=PATH, metavar="FILE", help="Config file (YAML).")
_judge_options = together(
    click.option("--judge-model", metavar="NAME", help="The model that judges, as PROVIDER/NAME."),
    click.option("--judge-base-url", metavar="URL", help="Where the judge's model is served."),
)
judge_options = together(config_option, _judge_options)
"""For a command that has no agent."""

model_options = together(
    config_option,
    click.option(
        "--model",
        metavar="NAME",
        help="The agent: openai/NAME, azure/NAME, openai-responses/NAME, azure-responses/NAME, anthropic/NAME, "
        "gemini/NAME, ollama/NAME, vllm/NAME, or a script: builtin:reference, builtin:idle, builtin:flaky. "
        "Or your own: python:MODULE:FUNCTION, command:WORDS, http://URL.",
    ),
    click.option("--base-url", metavar="URL", help="Where the model is served, such as http://127.0.0.1:8000/v1."),
    click.option(
        "--temperature", metavar="NUMBER", type=click.FloatRange(min=0), help="The agent's sampling temperature."
    ),
    click.option("--user-model", metavar="NAME", help="The model that plays the user, or builtin:facts."),
    click.option("--user-base-url", metavar="URL", help="Where the user's model is served."),
    _judge_options,
)
"""Their values are what `resolve_config` takes, under the same names."""
