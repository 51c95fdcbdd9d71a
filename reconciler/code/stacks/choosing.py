"""The stack that a finding goes to."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reconciler.code.stacks.environments import Environment, StackOverrides, name_of, stages_in, variable_files_of
from reconciler.code.stacks.folders import Folder
from reconciler.code.stacks.guards import guarded
from reconciler.code.stacks.stack import Stack
from reconciler.code.stacks.state_folders import StateFolderIndex
from reconciler.model.adoption import CannotPlaceError
from reconciler.model.errors import InputError, ReadError
from reconciler.model.findings import Finding
from reconciler.model.states import StateOutline, matches
from reconciler.model.text import listed


class Destination(NamedTuple):
    """The folder, state and variable files that were chosen for a grant."""

    folder: Folder
    state: str | None
    own_files: tuple[Path, ...] | None = None


class StackChooser:
    """Chooses the stack for each finding: its likely one, or the one that `--into` names."""

    def __init__(self, index: StateFolderIndex, into: str | None, overrides: StackOverrides) -> None:
        """`into` is a state's name, a folder, or a variable file."""
        self._index = index
        self._overrides = overrides
        self.named_state: str | None = None
        # Each with the variable files that `into` names.
        self._folders: dict[Folder, tuple[Path, ...] | None] = {}
        if into is not None:
            self._read_into(into)

    def destination(self, finding: Finding, *, is_declared: bool = False, is_named: bool = False) -> Destination:
        """`is_declared` if only the stack that declares the grant can take it. `is_named` if a person gave its id."""
        likely = finding.likely_stack
        if not self._folders:
            if (state := self.named_state or likely) is None:
                raise CannotPlaceError(f"{finding.likely_stack_reason}. Choose a stack with --into")
            found = Destination(self._index.folder_of(state), state)
        else:
            folders = list(self._folders)
            if len(folders) > 1 and likely:
                folders = [each for each in folders if each in self._index.candidates(likely)] or folders
            if len(folders) > 1:
                raise CannotPlaceError(f"a tie: {listed([each.name for each in folders])} each read that file")
            found = Destination(folders[0], self._state_in(folders[0], likely), self._folders[folders[0]])
        if is_declared and found.state != likely:
            raise CannotPlaceError(f"only the stack of {likely} can take it, since that declares the grant")
        if (self.named_state or self._folders) and not is_named and (other := self._other_environment(finding, found)):
            raise CannotPlaceError(f"it belongs to another environment, {other}. To put it here anyway, give its id")
        return found

    def _other_environment(self, finding: Finding, chosen: Destination) -> str:
        """What shows that `--into` would take a grant away from its own environment."""
        likely, outlines, label = finding.likely_stack, self._index.outlines, self._index.label_of
        if likely and likely != chosen.state:
            theirs, ours = outlines.of(likely).blocks, chosen.folder.addresses
            is_a_copy = len(theirs & ours) > 1 and 2 * len(theirs & ours) > len(theirs | ours)
            if is_a_copy or chosen.folder in self._index.candidates(likely):
                return f"that of {likely}"
        hints = [*(value for _, value in self._overrides.variables), self._overrides.workspace or ""]
        hints += map(self._index.draft.repository.name, chosen.own_files or ())
        own = stages_in(" ".join(hints)) or stages_in(f"{label(chosen.state)} {chosen.folder.name}")
        group = "/".join(finding.scope.split("/")[:5])
        known = outlines.of(chosen.state).ids.values() if chosen.state and chosen.state == likely else ()
        # A stack may well manage a group that is named for another environment.
        is_its_group = any(each.get("id", "").lower() == group.lower() for each in known)
        for text in (label(likely), "" if is_its_group else group.split("/")[-1], "" if likely else finding.root_name):
            if own and (named := stages_in(text or "")) and not named & own:
                return f"going by the name {text}"
        return ""

    def stack(self, destination: Destination) -> Stack:
        folder, state, own_files = destination
        if unknown := [name for name, _ in self._overrides.variables if name not in folder.module.variables]:
            raise InputError(f"--var {unknown[0]}: {folder.name} has no such variable.")
        if state:
            stack = self._index.stack(folder, state, own_files, self._overrides)
        else:
            shared, options = variable_files_of(folder, self._index.draft)
            chosen = own_files if own_files is not None else None if options else ()
            environment = Environment(
                shared, chosen, self._overrides.workspace or "default", given=self._overrides.variables
            )
            stack = Stack(folder, None, StateOutline(), environment)
        applied = [self._applied(folder, each) for each in self._index.states_of(folder) if each != state]
        outside = (each for each in stack.environment.files if not each.is_relative_to(folder.path))
        others_read = (each for each in outside if sum(f.accepts(each) for f in self._index.folders.values()) > 1)
        is_remote = state is not None and "://" in self._index.outlines.records[state].location
        stack = replace(stack, shared_with_others=frozenset(others_read))
        if not self._overrides.has_one_state:
            return guarded(stack, applied, self._index.draft, is_remote=is_remote)
        if other := self._sign_of_another_state(stack, applied):
            raise CannotPlaceError(f"--one-state was given, but {folder.name} {other}")
        return stack

    def _sign_of_another_state(self, stack: Stack, applied: Sequence[Stack]) -> str:
        own, (_, options) = stack.environment, variable_files_of(stack.folder, self._index.draft)
        if applied:
            return f"also fits {applied[0].state}"
        if len(stages := {stage for each in options for stage in stages_in(name_of(each, options))}) > 1:
            return f"has variable files for {listed(sorted(stages))}. Leave the flag out"
        if own.workspace not in ("default", None):
            return f"has the workspace {own.workspace} as well as the default one. Leave the flag out"
        return "has several variable files. Name one with --into" if own.own_files is None else ""

    def _applied(self, folder: Folder, state: str) -> Stack:
        with suppress(ReadError):
            return self._index.stack(folder, state)
        unknown = Environment(own_files=None, workspace=None, unknown_variables=frozenset(folder.module.variables))
        return Stack(folder, state, StateOutline(), unknown, label=self._index.label_of(state))

    def _state_in(self, folder: Folder, likely: str | None) -> str | None:
        states, wanted = self._index.states_of(folder), self._folders[folder]
        if wanted is not None:
            files = {each: self._applied(folder, each).environment.own_files for each in states}
            states = [e for e in states if files[e] == wanted] or [e for e in states if files[e] is None]
        if likely in states:
            return likely
        if likely and not states and not self._index.candidates(likely):
            fits = folder.is_terragrunt or self._index.outlines.of(likely).blocks & folder.addresses
            return likely if fits else None
        if len(states) > 1:
            raise CannotPlaceError(f"a tie: {folder.name} serves {listed(states)}. Name the state with --into")
        return states[0] if states else None

    def _read_into(self, into: str) -> None:
        root, folders = self._index.draft.repository.root, self._index.folders
        for path in ((root / into).resolve(), Path(into).resolve()):
            if path in folders:
                self._folders[folders[path]] = None
            exists = self._index.draft.repository.exists(path)
            for folder in (each for each in folders.values() if exists and path in each.variable_files):
                _, options = variable_files_of(folder, self._index.draft)
                self._folders[folder] = next((each for each in options if path in each), ())
            if self._folders:
                return
        names = list(self._index.outlines.records)
        found = [into] if into in names else [each for each in names if matches(each, (into, f"{into}.tfstate"))]
        if len(found) > 1:
            raise InputError(f"--into {into} fits {listed(found, 8)}. Give more of the name.")
        if not found:
            raise InputError(f"--into {into} is no state that was read, and no root module or variable file in --repo.")
        self.named_state = found[0]
