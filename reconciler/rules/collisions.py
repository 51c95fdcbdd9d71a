"""An unmanaged holder where Terraform wants its own: `replaced` and `blocks-create`."""

from typing import Any

from reconciler.model import ids
from reconciler.model.claims import Claim, Holds, NoState, Unknown, is_known_address
from reconciler.model.findings import Finding, Fix, Kind, Related
from reconciler.model.live import Assignment, Holder
from reconciler.model.text import minute
from reconciler.rules import fixes, imports
from reconciler.rules.describe import describe, id_for
from reconciler.rules.evidence import Evidence
from reconciler.rules.matching import MatchedReading

UNKNOWN_NAME = Unknown.NAME
_SWAP = "Or swap it for the assignment that the state holds (access lapses briefly)"
_HAND_OVER = "Or hand the grant over to the next apply (access lapses until then)"


def collision(
    kind: Kind,
    holder: Holder,
    wanted: Claim,
    reason: str,
    holdings: MatchedReading,
    evidence: Evidence,
    *,
    name_is_set: bool | None = None,
    import_blocks: bool = True,
    **more: Any,
) -> Finding:
    temporary = holdings.temporary(holder) if isinstance(holder, Assignment) and not wanted.is_pim else None
    identifier = None if temporary else imports.import_id(holder, wanted)
    if temporary:
        until = f" ends at {minute(temporary.ends)}" if temporary.ends else " ends"
        fix = Fix(f"PIM holds the grant for now. Do not import it: apply after it{until}, or end it in PIM.")
    else:
        steps = fixes.untag(holder, evidence.store)
        if kind is Kind.REPLACED:
            steps.append(fixes.forget(wanted, f"In the stack of {wanted.state}, forget the assignment that is gone"))
        steps += fixes.import_steps(wanted, holder, name_is_set=name_is_set, import_blocks=import_blocks)
        is_settled = more.get("certain", True) and not (evidence.states.gaps or holdings.live.gaps)
        if evidence.store and isinstance(holder, Assignment) and is_settled and not more.get("protected"):
            title = _SWAP if kind is Kind.REPLACED else _HAND_OVER
            steps.append(fixes.removal(title, holder, id_for(kind, holder), evidence.store, alternative=True))
        fix = Fix("Import the live assignment. It is the only copy, so deleting it takes access away.", tuple(steps))
    claims = [wanted] if is_known_address(wanted.address) else []
    twin = Related(
        relation="twin",
        id=ids.id_at(wanted.scope, wanted.name) if wanted.name else None,
        scope=wanted.scope,
        description=wanted.description or None,
        condition=wanted.condition or None,
    )
    # A plan's values may be secret, so only a state's claim is shown beside the holder.
    related = twin if wanted.is_in_state else None
    return describe(kind, holder, claims, reason, fix, evidence.around, import_id=identifier, related=related, **more)


def unknown_config(address: str, resource_type: str, holds: Holds, holder: Holder) -> Claim:
    """Stands for a config that is not at hand. It is taken to have no description or condition."""
    return Claim(address, NoState.PLAN, resource_type, holds, holder.grant, scope=imports.scope_read_back(holder))
