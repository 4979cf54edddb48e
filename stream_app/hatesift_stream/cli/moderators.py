"""`hatesift moderators`."""

from typing import Annotated

from typer import Argument, Option, Typer

from hatesift_stream.cli import options

moderators = Typer(help="Manage who may sign in to the desk.", no_args_is_help=True)

Name = Annotated[str, Argument(help="The moderator's name, as their verdicts show it.")]


@moderators.command("add")
def add_moderator(
    name: Name,
    lead: Annotated[bool, Option("--lead", help="They may overturn verdicts and manage the team.")] = False,
) -> None:
    """Add a moderator and print their token, which is shown only this once."""
    from hatesift_stream.review.moderators import add

    with options.database() as engine:
        print(add(engine, name, lead))


@moderators.command("token")
def replace_token(name: Name) -> None:
    """Print a new token for a moderator. Their old one and their sessions end, and their record stays."""
    from hatesift_stream.review.moderators import replace_token

    with options.database() as engine:
        print(replace_token(engine, name))


@moderators.command("link")
def link_moderator(
    name: Name,
    url: Annotated[str | None, Option(help="The server's address. Default: public_url, else localhost.")] = None,
) -> None:
    """Make someone a lead, and print a link that signs them in once."""
    from hatesift_stream.desk.access import one_time_link

    settings = options.settings()
    address = url or settings.public_url or f"http://localhost:{settings.port}"
    with options.database() as engine:
        print(address.rstrip("/") + one_time_link(engine, name))


@moderators.command("list")
def list_moderators() -> None:
    """List the moderators, with their roles."""
    from hatesift_stream.review.moderators import everyone

    with options.database() as engine:
        for person in everyone(engine):
            notes = {"lead": person.lead, "revoked": person.revoked, "kept out of training": not person.trains}
            print(f"{person.name}\t{', '.join(word for word, holds in notes.items() if holds) or 'moderator'}")


@moderators.command("revoke")
def revoke_moderator(name: Name) -> None:
    """End a moderator's token and sessions. Their verdicts stay."""
    from hatesift_models.progress import note
    from hatesift_stream.review.moderators import revoke

    with options.database() as engine:
        revoke(engine, name)
    note(f"Revoked {name}.")
