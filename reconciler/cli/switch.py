"""The `changes` command, which shows and sets whether anything may be changed at all."""

import click

from reconciler.cli import options
from reconciler.cli.output import finish_listing, say
from reconciler.model.restrictions import EARLIER_RELEASE, shares_of
from reconciler.model.text import counted, minute


@click.group(invoke_without_command=True)
@options.stored
@click.pass_context
def changes(context: click.Context, store: str | None, config: str | None) -> None:
    """Show whether changes to Azure are allowed, switch them off or on, or resume them after a failure."""
    if context.invoked_subcommand:
        return
    from reconciler.ledger.journal import read_journal

    wiring = options.wire(config, store=store)
    stored = wiring.stored().restrictions.read()
    history, damaged = read_journal(wiring.store)
    if not stored.enabled:
        say(f"The store keeps changes switched off, for {' and '.join(stored.switched_off_by) or EARLIER_RELEASE}.")
    if not wiring.settings.changes.enabled:
        say("These settings switch changes off.")
    for harm in history.harms:
        say(f"Stopped since {minute(harm.began)} by {harm.intent.finding_id}, {harm.intent.headline}: {harm.detail}")
    if stored.enabled and wiring.settings.changes.enabled and not history.harms and not damaged:
        say("Changes are on.")
    for origin, share in shares_of(stored).items():
        principals = counted(len(share.own_principals) + len(share.protected_principals), "protected principal")
        exemptions = counted(len(share.exemptions), "exemption")
        say(f"Changes respect {exemptions} and {principals}, from: {origin}")
    finish_listing(damaged)


@changes.command()
@options.stored
def off(store: str | None, config: str | None) -> None:
    """Stop every change that uses this store, from now on."""
    from reconciler.changes.switch import switch_off
    from reconciler.triage.accepting import local_user

    switch_off(options.wire_as_group(config, store).stored(), local_user())
    say("Changes are off.")


@changes.command()
@options.stored
def on(store: str | None, config: str | None) -> None:
    """Allow changes again after `changes off`."""
    from reconciler.changes.switch import switch_on

    switch_on(options.wire_as_group(config, store).stored())
    say("The store no longer keeps changes off. Settings that say `enabled = false` still do.")


@changes.command()
@options.stored
def resume(store: str | None, config: str | None) -> None:
    """Allow changes again after a failed one that may have cost access, without restoring that access."""
    from reconciler.changes import switch
    from reconciler.triage.accepting import local_user

    wiring = options.wire_as_group(config, store)
    harms = switch.resume(wiring.stored(), local_user(), wiring.clock)
    for harm in harms:
        say(f"Left as it is: {harm.intent.finding_id}, {harm.intent.headline}. {harm.detail}")
    say("Changes are allowed again." if harms else "No failure had stopped changes.")


@changes.command()
@click.argument("origin")
@options.stored
def forget(origin: str, store: str | None, config: str | None) -> None:
    """Drop the store's copy of a settings file that is no longer in use."""
    from reconciler.changes.switch import forget_settings

    forget_settings(options.wire_as_group(config, store).stored(), origin)
    say(f"Forgot the settings of {origin}.")


COMMANDS = [changes]
