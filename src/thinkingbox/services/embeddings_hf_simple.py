"""An OpenAI-style embeddings endpoint for E5 models: `python -m thinkingbox.services.embeddings_hf_simple`.

Each input gets the prefix `query: `, is cut to the model's window (512 tokens at most), mean-pooled and normalised.
"""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import click
from aiohttp import web
from yarl import URL

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.hosts import is_loopback
from thinkingbox.core.jsonio import Json
from thinkingbox.net.guards import Refusal, check_origin, json_response, read_object
from thinkingbox.search.libraries import provide
from thinkingbox.search.protocol import INSTALLING, MOST_MB

if TYPE_CHECKING:
    from thinkingbox.search.embedder import Embedder

_MAX_INPUTS = 2048


def _application(embedder: "Embedder", name: str) -> web.Application:
    worker = ThreadPoolExecutor(1)

    async def embeddings(request: web.Request) -> web.Response:
        try:
            check_origin(request)
            body = await read_object(request, MOST_MB)
            for status, asked in ((404, request.match_info.get("name")), (400, body.get("model"))):
                if asked not in (None, name):
                    raise Refusal(f"There is no model {asked!r}. Ask for {name!r}, or set --served_model_name.", status)
            texts = _inputs(body)
        except Refusal as refusal:
            return json_response({"error_message": str(refusal)}, refusal.status)
        data = []
        for index, text in enumerate(texts):
            vector = await asyncio.get_running_loop().run_in_executor(worker, embedder.embed, f"query: {text}")
            data.append({"embedding": vector.tolist(), "index": index, "object": "embedding"})
        return json_response({"data": data, "model": name, "object": "list"})

    app = web.Application()
    app.router.add_post("/v1/embeddings", embeddings)
    app.router.add_post("/openai/deployments/{name}/embeddings", embeddings)
    return app


def _inputs(body: Json) -> list[str]:
    given = body.get("input")
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not 0 < len(texts) <= _MAX_INPUTS or not all(isinstance(t, str) for t in texts):
        raise Refusal(f"`input` must be a string, or a list of 1 to {_MAX_INPUTS} strings.")
    return texts


@click.command()
@click.option("--model", required=True, help="A folder or Hugging Face name, with safetensors or ONNX weights.")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=7112, type=click.IntRange(0, 65535), show_default=True)
@click.option("--served_model_name", default="default", show_default=True, help="The name that requests ask for.")
def main(model: str, host: str, port: int, served_model_name: str) -> None:
    """Serve an E5 model's embeddings in OpenAI's and Azure's formats."""
    try:
        provide(on_install=lambda: click.echo(INSTALLING, err=True))
        from thinkingbox.search.embedder import Embedder

        embedder = Embedder(model, bare=True)
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except ThinkingBoxError as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port} ({error}). Change --host or --port.") from None
    if not is_loopback(host):
        click.echo(f"WARNING: this server has no key, and anyone who can reach {host} can use it.", err=True)
    address, port = listener.getsockname()[:2]
    url = URL.build(scheme="http", host=address, port=port, path="/v1/embeddings")

    def announce(_: str) -> None:
        click.echo(f"Serving embeddings at {url}", err=True)

    app = _application(embedder, served_model_name)
    web.run_app(app, sock=listener, print=announce, access_log=None, handler_cancellation=True, shutdown_timeout=2)


if __name__ == "__main__":
    main()
