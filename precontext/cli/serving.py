"""The commands of the HTTP service, its keys, and the MCP server."""

from typing import Annotated

import typer

from precontext.cli import options
from precontext.cli.stack import prepare_model

commands = typer.Typer()
key_commands = typer.Typer(help="Manage the HTTP service's keys.", no_args_is_help=True)
commands.add_typer(key_commands, name="keys")

# Longer than clients and load balancers keep an idle connection, so that they close it first.
_KEEP_ALIVE_SECONDS = 125
_SHUTDOWN_SECONDS = 10


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8400,
    host: Annotated[str, typer.Option(help="0.0.0.0 accepts other machines.")] = "127.0.0.1",
    processes: Annotated[int, typer.Option(min=1, help="Each loads the embedder.")] = 1,
) -> None:
    """Serve the library over HTTP. Every request needs a key from `precontext keys create`."""
    import uvicorn

    from precontext.settings import load_settings
    from precontext.telemetry.sharing import share_metrics

    settings = load_settings()
    settings.find_database()  # Without any stack, say so now and not on each request.
    prepare_model(settings)
    if processes > 1:
        share_metrics()
    uvicorn.run(
        "precontext.server.app:warm_app",
        factory=True,
        host=host,
        port=port,
        workers=processes,
        access_log=False,  # Paths hold users' ids.
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,  # On a busy machine, loading the model takes a while.
    )


@commands.command()
def openapi() -> None:
    """Print the HTTP service's OpenAPI document."""
    from precontext.server.app import create_app

    options.print_json(create_app().openapi())


@commands.command()
def mcp(
    namespace: options.Namespace = None,
    where: options.Where = None,
    dataset: Annotated[
        list[str] | None, typer.Option(help="Offer only this dataset. May be repeated.")
    ] = None,
) -> None:
    """Offer a namespace's documents and datasets to an MCP client, over stdio. It only reads."""
    from precontext.client import Precontext
    from precontext.server.mcp_server import serve_stdio
    from precontext.server.mcp_tools import McpTools

    serve_stdio(McpTools(Precontext(namespace), options.parse_fields(where), dataset))


@key_commands.command("create")
def create_key(
    namespace: options.Namespace = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="It can't write.")] = False,
    name: Annotated[str | None, typer.Option(help="What the key is for.")] = None,
) -> None:
    """Print a new key to a namespace. Only its hash is stored, so it can't be shown again."""
    from precontext.client import Precontext
    from precontext.schemas.values import check_id
    from precontext.storage import keys

    pc = Precontext(namespace)
    name = None if name is None else check_id(name, "name")
    print(
        pc._database.write(lambda db: keys.create(db, pc.namespace, read_only=read_only, name=name))
    )


@key_commands.command("list")
def list_keys(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="By default all.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the keys' ids, which are their first characters."""
    from precontext.client import Precontext
    from precontext.storage import keys

    pc = Precontext(namespace)
    found = pc._database.read(lambda db: keys.list_all(db, namespace and pc.namespace))
    if as_json:
        options.print_json(found)
        return
    for key in found:
        access = "revoked" if key.revoked_at else "read-only" if key.read_only else "read-write"
        line = f"{key.id}  {key.created_at:%Y-%m-%d}  {access:<10}  {key.namespace}"
        print(f"{line}  ({key.name})" if key.name else line)


@key_commands.command("revoke")
def revoke_key(key: Annotated[str, typer.Argument(help="The key, or its id.")]) -> None:
    """Refuse a key from the next request on."""
    from precontext.client import Precontext
    from precontext.schemas.values import check_id
    from precontext.storage import keys

    key = check_id(key, "key").strip()
    revoked = Precontext()._database.write(lambda db: keys.revoke(db, key))
    print(f"The key {revoked.id} to the namespace {revoked.namespace!r} is revoked.")
