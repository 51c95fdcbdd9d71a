"""`adopt --tidy`: takes out the imports that `adopt` wrote, once their states hold the grants."""

from reconciler.adopt import import_blocks
from reconciler.adopt.adopter import Adopter, AdoptionPlan
from reconciler.adopt.diff import diff_of
from reconciler.code.hcl.syntax import CodeError
from reconciler.code.stacks.state_folders import StateFolderIndex
from reconciler.model import ids
from reconciler.model.adoption import Adoption, CannotPlaceError
from reconciler.model.claims import Claim
from reconciler.model.coverage import Gap
from reconciler.model.errors import ReadError
from reconciler.model.text import counted


def tidied(adopter: Adopter, index: StateFolderIndex) -> AdoptionPlan:
    draft, repository, report = index.draft, index.draft.repository, adopter.report
    live = {_identity(each.import_id or "") for each in (*report.findings, *report.pending)}
    roles = [each for claims in adopter.scanner.index.stored().roles.claims.values() for each in claims]
    addresses: list[str] = []
    public: set[str] = set()
    gaps, waiting = [], 0
    for folder in index.folders.values():
        try:
            has_our_file = any(each.name.startswith("adopted_imports") for each in repository.files_in(folder.path))
            if not has_our_file and not folder.has_imports:
                continue
            ours = [each for each in import_blocks.imports_in(draft.module(folder.path)) if each.mark is not None]
            states = index.states_of(folder) if ours else []
            held = {(each.address, _held(each)) for state in states for each in index.outlines.of(state).claims}
            held |= {(each.address, each.definition.guid) for each in roles if each.state in states}
            applied = []
            for each in ours:
                if (each.address, _identity(each.id)) in held:
                    applied.append(each)
                elif _identity(each.id) in live:
                    waiting += 1
                else:
                    problem = (
                        f"no state has {each.address}, and no finding matches it. If the assignment is "
                        "gone, delete the import and its resource"
                    )
                    gaps.append(Gap(f"the import at {each.block.source.name}:{each.block.line}", problem))
            draft = import_blocks.without(draft, applied)
            addresses += (each.address for each in applied)
            public.update(text for each in applied for text in (each.id, *each.address.split('"')))
            draft.forget_if_large()
        except (CannotPlaceError, CodeError, ReadError) as error:
            gaps.append(Gap(folder.name, str(error)))
    files = list(draft.edited.values())
    notes = [f"{counted(waiting, 'import')} kept: not applied yet."] if waiting else []
    return AdoptionPlan(
        Adoption(tidied=addresses, gaps=gaps, notes=notes, diff=diff_of(files, public=public)), [(None, files)]
    )


def _identity(import_id: str) -> str | ids.Grant:
    parts = import_id.split("|")
    return ids.grant_of(*parts) if len(parts) == 3 else ids.last_segment(parts[0])


def _held(claim: Claim) -> str | ids.Grant:
    return claim.grant if claim.is_pim else claim.name
