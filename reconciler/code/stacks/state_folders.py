"""Matches each state to a folder: by backend settings, else by addresses. Between equal matches it never guesses."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from reconciler.code.draft import Draft
from reconciler.code.hcl.syntax import CodeError
from reconciler.code.stacks.backends import (
    BackendSettings,
    has_default_workspace,
    selects_workspaces,
    without_workspace,
    workspace_of,
)
from reconciler.code.stacks.environments import (
    Environment,
    StackOverrides,
    are_other_stages,
    in_one_spelling,
    is_named_in,
    name_of,
    naming_variables,
    stages_in,
    variable_files_of,
    words_in,
)
from reconciler.code.stacks.folders import Folder, root_folders
from reconciler.code.stacks.stack import Stack
from reconciler.evidence.claims.outlines import Outlines
from reconciler.model.adoption import CannotPlaceError
from reconciler.model.errors import ReadError
from reconciler.model.text import listed

T = TypeVar("T")
_NO_OVERRIDES = StackOverrides()
_BY_OWN_NAME = 1_000


class StateFolderIndex:
    """Finds the folder and environment that a state is applied from, and the states of a folder."""

    def __init__(self, draft: Draft, outlines: Outlines) -> None:
        self.draft = draft
        self.outlines = outlines
        self.folders = root_folders(draft)
        self._candidates: dict[str, list[Folder]] = {}

    def folder_of(self, state: str) -> Folder:
        found = self.candidates(state)
        if len(found) == 1:
            return found[0]
        if found:
            names = listed([each.name for each in found])
            raise CannotPlaceError(f"a tie: {names} each fit the state {state}. Choose one with --into")
        raise CannotPlaceError(
            f"no folder of the repository has the backend or the addresses of the state {state}. Name one with --into"
        )

    def has_backend_of(self, state: str) -> bool:
        return state in self._backends

    def label_of(self, state: str | None) -> str:
        """The end of a state's name, without the folders of this machine that the repository lies in too."""
        parts, root = Path(state or "").parts, self.draft.repository.root.parts
        shared = next((n for n, part in enumerate(parts) if part not in root[n : n + 1]), len(parts))
        return "/".join(parts[shared:][-3:])

    def candidates(self, state: str) -> list[Folder]:
        if state not in self._candidates:
            blocks = self.outlines.of(state).blocks
            named = [self.folders[each] for each in dict.fromkeys(b.folder for b in self._backends.get(state, ()))]
            # Another repository may use the same key in an account of its own.
            named = [e for e in named if (e.is_terragrunt and not e.source) or not blocks or blocks & e.addresses]
            found = named if len(named) == 1 else self._in_agreement(state, named or self._by_addresses(state))
            found = _best(found, lambda each: len(blocks & each.addresses))
            self._candidates[state] = found
        return self._candidates[state]

    def states_of(self, folder: Folder) -> list[str]:
        """Also those that fit another folder equally well, since they may be applied from this one."""
        found = []
        is_fixed = any(each.is_fixed for each in folder.backends) and folder.path in self._states_by_backend
        for state in (
            *self._states_by_backend.get(folder.path, ()),
            *(() if is_fixed else self._states_without_backend),
        ):
            try:
                found += [state] if folder in self.candidates(state) else []
            except ReadError:
                found += [state] if state in self._backends else []
        return found

    def stack(
        self,
        folder: Folder,
        state: str,
        own_files: tuple[Path, ...] | None = None,
        overrides: StackOverrides = _NO_OVERRIDES,
    ) -> Stack:
        """Without its guard. The environment is the one whose code agrees best with the state, else by name."""
        record, outline = self.outlines.records[state], self.outlines.of(state)
        workspace = overrides.workspace or workspace_of(record)
        has_workspaces = selects_workspaces(folder.module) or folder.module.mentions("terraform.workspace")
        if workspace is None and ((state in self._backends and has_default_workspace(record)) or not has_workspaces):
            workspace = "default"
        shared, options = variable_files_of(folder, self.draft)
        environment = Environment(shared, own_files or (), workspace, given=overrides.variables)
        is_named = not record.location or any(each.folder == folder.path for each in self._backends.get(state, ()))
        stack = Stack(folder, state, outline, environment, is_where_its_code_says=is_named, label=self.label_of(state))
        if own_files is not None or (not options and (folder.has_one_backend or not naming_variables(folder))):
            return stack
        scores = {each: _with_files(stack, each).agreement(self.draft) for each in (*options, ())}
        possible = [each for each in scores if not _contradicts(scores[each])]
        naming = {each: self._naming(state, workspace, each, options) for each in possible}
        if any(naming.values()):
            # An entry that is not applied yet must not make another environment's file the better fit.
            others = [
                each for each in options if are_other_stages(f"{workspace} {stack.label}", name_of(each, options))
            ]
            possible = [each for each in possible if naming[each] or each not in others]
        best = _best(_best(possible, scores.__getitem__), naming.__getitem__)
        is_the_only_way = len(options) == 1 and options[0] in best and folder.has_one_backend
        if len(best) == 1 or (is_the_only_way and self.states_of(folder) == [state]):
            return _with_files(stack, best[0])
        names = {name for files in options for each in files for name in self.draft.source(each).body.attributes}
        unknown = frozenset({*names, *naming_variables(folder)})
        return replace(stack, environment=Environment(shared, None, workspace, unknown, overrides.variables))

    def _naming(
        self, state: str, workspace: str | None, files: tuple[Path, ...], options: list[tuple[Path, ...]]
    ) -> int:
        """How well the names of the state, its workspace or its backend's file spell those of the variable files."""
        if not files:
            return 0
        name, location = name_of(files, options), without_workspace(self.outlines.records[state].location)
        settings = [each.settings_file for each in self._backends.get(state, ()) if each.settings_file]
        if workspace not in ("default", None):
            hints = [workspace or ""]
        else:
            hints = [*(f"{each.parent.name}/{each.name}" for each in settings), _last_named_part(location or state)]
        if any(is_named_in(name, words_in(each)) for each in hints):
            return _BY_OWN_NAME * 2 + len(name)
        if any(is_named_in(in_one_spelling(name), words_in(in_one_spelling(each))) for each in hints):
            return _BY_OWN_NAME + len(name)
        # The folders above a state may be named for anything, so only one environment's name counts there.
        label = self.label_of(state)
        if workspace not in ("default", None) or len(stages_in(label)) != 1 or not stages_in(name):
            return 0
        return is_named_in(name, words_in(label)) + is_named_in(in_one_spelling(name), words_in(in_one_spelling(label)))

    def _in_agreement(self, state: str, folders: list[Folder]) -> list[Folder]:
        """Environments in folders of their own have the same addresses, and other values."""
        self._candidates[state] = folders
        with suppress(CodeError):
            scores = {each: self.stack(each, state).agreement(self.draft) for each in folders}
            return _best([each for each in folders if not _contradicts(scores[each])], scores.__getitem__)
        return folders

    def _by_addresses(self, state: str) -> list[Folder]:
        blocks, is_remote = self.outlines.of(state).blocks, "://" in self.outlines.records[state].location
        sharing = dict.fromkeys(folder for block in blocks for folder in self._by_address.get(block, ()))
        return [
            each
            for each in sorted(sharing, key=lambda each: each.path)
            if 2 * len(blocks & each.addresses) > len(blocks)
            if not (each.is_terragrunt and are_other_stages(self.label_of(state), each.name))
            # A state that was pulled into a file may have any name.
            if not any(backend.is_fixed for backend in each.backends)
            or not (is_remote or each.path in self._states_by_backend)
        ]

    @cached_property
    def _by_address(self) -> dict[str, list[Folder]]:
        found = defaultdict(list)
        for folder in self.folders.values():
            for address in folder.addresses:
                found[address].append(folder)
        return found

    @cached_property
    def _backends(self) -> dict[str, list[BackendSettings]]:
        """By state: those that give most of its location."""
        by_name = defaultdict(list)
        for folder in self.folders.values():
            for backend in folder.backends:
                by_name[backend.key.rpartition("/")[2]].append(backend)
        found = {}
        for state, record in self.outlines.records.items():
            fits = {each: each.fit(record) for each in by_name[without_workspace(record.location).rpartition("/")[2]]}
            fitting = [each for each in fits if fits[each] and not self._is_other_environment(state, each)]
            found[state] = _best(fitting, fits.__getitem__)
        # A unit whose own key was found has no other state, whatever else is named like its folder.
        exact = {each.folder for backends in found.values() for each in backends if each.is_fixed}
        exact = {each for each in exact if self.folders[each].is_terragrunt}
        found = {state: [e for e in each if e.is_fixed or e.folder not in exact] for state, each in found.items()}
        return {state: backends for state, backends in found.items() if backends}

    def _is_other_environment(self, state: str, backend: BackendSettings) -> bool:
        """`dev/app.tfstate` ends as the key of the unit `prod/app` would."""
        folder = self.folders[backend.folder]
        return folder.is_terragrunt and not backend.is_fixed and are_other_stages(self.label_of(state), folder.name)

    @cached_property
    def _states_by_backend(self) -> dict[Path, list[str]]:
        found = defaultdict(list)
        for state, backends in self._backends.items():
            for folder in dict.fromkeys(each.folder for each in backends):
                found[folder].append(state)
        return dict(found)

    @cached_property
    def _states_without_backend(self) -> list[str]:
        return [state for state in self.outlines.records if state not in self._backends]


def _best(items: Sequence[T], score: Callable[[T], float]) -> list[T]:
    scores = list(map(score, items)) if len(items) > 1 else [0] * len(items)
    top = max(scores, default=0)
    return [each for each, points in zip(items, scores, strict=True) if points == top]


def _contradicts(agreement: int) -> bool:
    """More than a grant or two that are not applied yet would explain."""
    return agreement < -3


def _with_files(stack: Stack, files: tuple[Path, ...]) -> Stack:
    return replace(stack, environment=replace(stack.environment, own_files=files))


def _last_named_part(location: str) -> str:
    return next((each for each in reversed(location.split("/")) if words_in(each)), "")
