"""Keeps what is written for one environment out of the others that its folder serves."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from reconciler.code.draft import Draft
from reconciler.code.hcl.modules import constant, is_sensitive
from reconciler.code.hcl.values import is_known
from reconciler.code.stacks import environments, resource_names
from reconciler.code.stacks.backends import backend_block, selects_workspaces
from reconciler.code.stacks.environments import ANY_OTHER, Environment, in_one_spelling, is_named_in, words_in
from reconciler.code.stacks.stack import Guard, Stack
from reconciler.code.stacks.unit_config import UnitConfig
from reconciler.model import hcl, shell
from reconciler.model.adoption import CannotPlaceError
from reconciler.model.text import listed

_PLAIN = re.compile(r"[\w.-]{1,40}")
# What the provider's own `environment` takes.
_CLOUDS = ("public", "usgovernment", "china", "german")
# One environment may have a state for each value of such a variable.
_DIVIDES = re.compile("region|location|instance|cluster|tenant|stamp|site|zone|customer|slot|colou?r|suffix")
_REGION = re.compile(r"(?:azure_)?(?:region|location|stamp)(?:_(?:name|short|code))?")
# As in `prod2` or `prod-eu`, which may be the value, and have a `prod` beside it.
_ONE_OF_SEVERAL = (
    r"[-_]?\d|[-_][a-z]*(?:north|south|east|west|central)"
    r"|[-_](?:[ab]|dr|blue|green|[nsew]?(?:eu|us|uk)s?|[wn]e)(?![a-z])"
)
_KEY_OR_WORD = re.compile(r'(?<![\w.-])\w++(?="|[ \t]*+[=:])')
_Files = tuple[Path, ...]


def guarded(stack: Stack, applied: Sequence[Stack], draft: Draft, *, is_remote: bool) -> Stack:
    """`applied` is the folder's other states. There may be more that were not given."""
    folder, own = stack.folder, stack.environment
    shared, options = environments.variable_files_of(folder, draft)
    has_workspaces = own.workspace != "default" or folder.module.mentions("terraform.workspace")
    has_workspaces |= selects_workspaces(folder.module)
    why_shared = _why_maybe_shared(stack, draft, options, is_remote=is_remote)
    has_options = len(options) > 1 or bool(options and not own.own_files)
    if not (why_shared or applied or has_workspaces or has_options or own.given):
        return stack
    others = [each.environment for each in applied]
    others += (Environment(shared, each) for each in options if each != own.own_files)
    if own.own_files and not all(map(environments.is_for_all, shared)):
        # The files that Terraform loads by itself may be an environment too.
        others.append(Environment(shared))
    siblings = [each for each in applied if not own.workspace or each.environment.workspace in (own.workspace, None)]
    in_workspace = own.workspace if has_workspaces or len(siblings) < len(applied) else None
    is_enough = bool(in_workspace) and not siblings
    if own.workspace == "default":
        is_enough &= not why_shared and len(options) < 2
    values, switch = dict[str, str](), ""
    if not is_enough or not folder.has_one_backend:
        values, switch = _distinguishing_values(stack, siblings, options, draft)
    if is_enough:
        # Beside a workspace, only what a pipeline passes can make a second state.
        values, switch = {name: each for name, each in values.items() if name in _unset(stack, draft, options)}, ""
    elif not (values or switch):
        raise CannotPlaceError(_refusal(stack, options, why_shared if not (applied or has_options) else ""))
    if not folder.has_one_backend:
        values |= _regions(stack, values, options, draft)
        values |= _of_further_files(stack, values, options, draft, has_switch=bool(switch))
    terms = [f"terraform.workspace == {hcl.quote(in_workspace)}"] if in_workspace else []
    terms += (f"var.{name} == {hcl.quote(value)}" for name, value in values.items())
    variable = f"adopting_in_{switch}" if switch else ""
    terms += [f"var.{variable}"] if switch else []
    words = [in_workspace if is_enough or in_workspace != "default" else None, *values.values(), switch]
    name = re.sub("[^a-z0-9]+", "_", "_".join(dict.fromkeys(filter(None, words))).lower())
    if values and not switch:
        others = [_with_own_value(each, next(iter(values)), applied, options, draft) for each in others]
    if in_workspace:
        others.append(replace(own, workspace=ANY_OTHER))
        others += (replace(own, own_files=(), workspace=each) for each in _other_stages(stack, in_workspace))
    # With a switch as well, the same files serve other values of the variables.
    files = own.own_files if switch or not own.own_files or len(values) > 1 else ()
    for each, value in values.items():
        for other in (ANY_OTHER, *_other_stages(stack, value)):
            others.append(replace(own, own_files=files, given=tuple({**values, each: other}.items())))
    guard = Guard(name, " && ".join(terms), variable)
    return replace(resource_names.with_values(stack, values), others=list(dict.fromkeys(others)), guard=guard)


def _other_stages(stack: Stack, own: str) -> list[str]:
    """The environments that the code names. It may give one of them the same collection as this one."""
    words = (word for each in stack.folder.module.sources for word in _KEY_OR_WORD.findall(each.code.decode()))
    stages = (each for each in dict.fromkeys(words) if environments.stage_words_in(each) == {each.lower()})
    return [each for each in stages if environments.are_other_stages(each, own)]


def _regions(stack: Stack, values: Mapping[str, str], options: Sequence[_Files], draft: Draft) -> dict[str, str]:
    """A region that a pipeline passes may divide the environment, unless the names show that it does not."""
    names = [each for each in _unset(stack, draft, options) if _REGION.fullmatch(each) and each not in values]
    given = dict(stack.environment.given)
    if not names or resource_names.has_a_known_name(
        replace(stack, environment=replace(stack.environment, given=())), draft, values
    ):
        return {}
    if missing := [each for each in names if not _PLAIN.fullmatch(given.get(each, ""))]:
        raise CannotPlaceError(
            f"{stack.folder.name} may have a state for each value of var.{missing[0]}, and nothing shows that of "
            f"{stack.state or 'this one'}. Give `--into {shell.bash(stack.state or 'STATE')} --var {missing[0]}=VALUE`"
        )
    return {each: given[each] for each in names}


def _of_further_files(
    stack: Stack, values: Mapping[str, str], options: Sequence[_Files], draft: Draft, *, has_switch: bool
) -> dict[str, str]:
    """Files that set other variables than the environment's may be passed with them, each for a state of its own."""
    if not (own := stack.environment.own_files):
        return {}
    sets = {each: {name for file in each for name in draft.source(file).body.attributes} for each in (*options, own)}
    staged = {each for each in sets if environments.stages_in(environments.name_of(each, options))}
    further = [each for each in options if sets[own].isdisjoint(sets[each]) and not {own, each} <= staged]
    counts = Counter(name for each in further for name in sets[each] & stack.folder.module.variables.keys())
    names = [name for name in sorted(counts) if counts[name] > 1 and (has_switch or _REGION.fullmatch(name))]
    if not names or not values.keys().isdisjoint(names):
        return {}
    variables = stack.folder.module.variables
    given = {name: value for name, value in stack.environment.given if name in names and _PLAIN.fullmatch(value)}
    if found := {name: each for name, each in given.items() if not is_sensitive(variables[name])}:
        return found
    files, state = [draft.repository.name(each[0]) for each in (own, *further)], shell.bash(stack.state or "STATE")
    raise CannotPlaceError(
        f"{files[0]} may be passed together with any of {listed(files[1:])}, and an "
        f"import would reach each of those states. Give `--into {state} --var {names[0]}=VALUE`"
    )


def _with_own_value(
    other: Environment, name: str, applied: Sequence[Stack], options: Sequence[_Files], draft: Draft
) -> Environment:
    """With its value of the variable, so that a collection which is chosen by that value can be evaluated there."""
    shown = [_values(each, name, options, draft) for each in applied if each.environment is other]
    if not shown and other.own_files and _written(other.files, name, draft) is None:
        shown = [{name: environments.name_of(other.own_files, options)}]
    return replace(other, given=tuple(shown[0].items())) if shown and shown[0] else other


def _why_maybe_shared(stack: Stack, draft: Draft, options: Sequence[_Files], *, is_remote: bool) -> str:
    """Why the folder may serve states that were not given."""
    folder = stack.folder
    if folder.is_terragrunt:
        return "" if folder.has_one_backend else "its Terragrunt files do not fix where its state lies"
    if not folder.has_one_backend:
        return "its backend is not spelled out in full"
    unset, names = _unset(stack, draft, options), environments.naming_variables(folder)
    if not backend_block(folder.module) and is_remote:
        return "it has no backend block, and its state is remote"
    if backend_block(folder.module) or stack.is_where_its_code_says:
        unset = [each for each in unset if each in names]
    if not stack.is_where_its_code_says:
        # A pipeline has replaced the backend, so it may replace a default too.
        unset += (each for each in names if _written(stack.environment.files, each, draft) is None)
    return f"var.{unset[0]} is set outside the repository" if unset else ""


def _distinguishing_values(
    stack: Stack, siblings: Sequence[Stack], options: Sequence[_Files], draft: Draft
) -> tuple[dict[str, str], str]:
    """The values that only this environment has, and the name of its files if they need a switch. Empty if in doubt."""
    files, names = stack.environment.own_files, _candidates(stack)
    switch = environments.name_of(files, options) if files else ""
    passed: dict[str, str] = {}
    for name in names:
        if not (values := _values(stack, name, options, draft)):
            continue
        if resource_names.contradicts(stack, draft, values):
            raise CannotPlaceError(
                f"the names in {stack.state} are not those that {stack.folder.name} gives with this value of "
                f"var.{name}, so the state may be another environment's. Check --into and --var"
            )
        alike = [each for each in siblings if not _differs(each, values, options, draft)]
        if not alike and _fits_one_option(stack, name, values[name], options, draft):
            return values, ""
        if not passed and _written(files or (), name, draft) is None:
            passed, siblings = values, alike
    if not files or any(each.environment.own_files in (files, None) for each in siblings):
        return {}, ""
    # `eu.tfvars` may be passed for every value of a variable that the pipeline sets.
    is_open = not passed and not set(names).isdisjoint(_unset(stack, draft, options))
    return ({}, "") if is_open and not environments.stages_in(switch) else (passed, switch)


def _candidates(stack: Stack) -> list[str]:
    """A variable of any other name counts only if the folder has none of the usual ones, and a person gave just it."""
    given, variables = [name for name, _ in stack.environment.given], stack.folder.module.variables
    if names := environments.naming_variables(stack.folder):
        return sorted(names, key=lambda each: each not in given)
    return given if len(given) == 1 and not is_sensitive(variables[given[0]]) else []


def _values(stack: Stack, name: str, options: Sequence[_Files], draft: Draft) -> dict[str, str]:
    """Its value in this environment, with those of the unset variables that share a resource's name with it."""
    own, given = stack.environment, dict(stack.environment.given)
    unset = [
        each for each in _unset(stack, draft, options) if stack.folder.module.type_of(each).kind in ("string", "any")
    ]
    shown = resource_names.values_shown(stack, draft, name, unset)
    stages = environments.stages_in(stack.label)
    if shown and stages and not (stages & environments.stages_in(shown[name]) or _is_in_state_name(stack, shown[name])):
        # `rg-${var.env}` fits any group, also one of a state that older code has written.
        shown = {}
    value = given.get(name) or _written(own.own_files or (), name, draft) or shown.get(name)
    value = value or _spelled_by_the_state(stack, name, unset)
    # What every environment starts from counts only where the state's own name bears it out.
    is_certain = value is not None
    value = value or _usual(stack, name, own.shared_files, draft)
    if not isinstance(value, str) or value.lower() in _CLOUDS or not (is_certain or _is_in_state_name(stack, value)):
        return {}
    values = {name: value} | {each: given.get(each, shown[each]) for each in shown if each != name}
    return values if all(map(_PLAIN.fullmatch, values.values())) else {}


def _spelled_by_the_state(stack: Stack, name: str, unset: Sequence[str]) -> str | None:
    """The environment that both the state's location and its resource groups name, where the code gives no names."""
    words = environments.stage_words_in(stack.label)
    groups = " ".join({"".join(each.get("id", "").split("/")[4:5]) for each in stack.outline.ids.values()})
    if name not in unset or len(words) != 1 or any(map(_DIVIDES.search, unset)):
        return None
    if not words <= environments.stage_words_in(groups):
        return None
    # The variable's validation may list the values, and the code may compare it with one.
    block, code = stack.folder.module.variables[name], b"".join(each.code for each in stack.folder.module.sources)
    spelled = re.findall(r'"([\w-]+)"', " ".join(each.source.text(each.node) for each in block.blocks))
    spelled += re.findall(rf'var\.{name}\s*[!=]=\s*"([\w-]+)"', code.decode())
    word = words.pop()
    if re.search(rf"{re.escape(word)}(?:{_ONE_OF_SEVERAL})", stack.label.lower()):
        return None
    found = {each for each in spelled if in_one_spelling(each) == in_one_spelling(word)}
    if not found and stack.environment.own_files:
        # The pipeline probably passes the value that the file is named for.
        files = environments.stage_words_in("/".join(stack.environment.own_files[0].parts[-2:]))
        return word if word in files else None
    return word if not found else found.pop() if len(found) == 1 else None


def _differs(other: Stack, values: Mapping[str, str], options: Sequence[_Files], draft: Draft) -> bool:
    name, value = next(iter(values.items()))
    if theirs := _values(other, name, options, draft):
        return any(theirs.get(each, ours) != ours for each, ours in values.items())
    return resource_names.contradicts(other, draft, values) or not _is_in_state_name(other, value)


def _fits_one_option(stack: Stack, name: str, value: str, options: Sequence[_Files], draft: Draft) -> bool:
    """Whether no other set of variable files may be passed with this value."""
    own = stack.environment
    written = {each: _written(each, name, draft) for each in options}
    unstated = [each for each in options if written[each] is None]
    fitting = [each for each in options if written[each] == value]
    names = {each: words_in(in_one_spelling(environments.name_of(each, options))) for each in unstated}
    fitting += (each for each in unstated if is_named_in(in_one_spelling(value), names[each]))
    is_usual = own.own_files and written.get(own.own_files) == value == _usual(stack, name, own.shared_files, draft)
    if is_usual and (unstated or _written(own.shared_files, name, draft) is not None):
        # Whatever does not set the variable has this value too.
        return False
    if fitting:
        return len(fitting) == 1 and own.own_files in (None, fitting[0])
    # Where the files are those of other environments, this one has none. Files for regions would go with any.
    staged = [each for each in unstated if environments.stages_in(environments.name_of(each, options))]
    return len(unstated) < 2 or (not own.own_files and 2 * len(staged) > len(unstated))


def value_in_the_code(stack: Stack, name: str, draft: Draft) -> object:
    """What a variable is unless a pipeline passes it. None if the environment's files are not known."""
    own = stack.environment
    return None if own.own_files is None else _usual(stack, name, own.files, draft)


def _usual(stack: Stack, name: str, shared: _Files, draft: Draft) -> object:
    default = stack.folder.module.variables[name].attributes.get("default")
    return _written(shared, name, draft) or constant(default)


def _written(files: _Files, name: str, draft: Draft) -> object:
    found = (draft.source(each).body.attributes.get(name) for each in reversed(files))
    return constant(next(filter(None, found), None))


def _unset(stack: Stack, draft: Draft, options: Sequence[_Files]) -> list[str]:
    """The variables that only a pipeline can give a value, but for secrets."""
    own = stack.environment
    files = [*own.files, *(path for each in options if own.own_files is None for path in each)]
    written = {name for each in files for name in draft.source(each).body.attributes}
    for layer in UnitConfig(draft, stack.folder.path).inputs() if stack.folder.is_terragrunt else ():
        written |= {name for name, value in layer.items() if is_known(value)} if isinstance(layer, dict) else set()
    return [
        name
        for name, each in stack.folder.module.variables.items()
        if name not in written and "default" not in each.attributes and not is_sensitive(each)
    ]


def _is_in_state_name(stack: Stack, value: str) -> bool:
    return is_named_in("".join(words_in(value)), words_in(stack.label))


def _refusal(stack: Stack, options: Sequence[_Files], why_shared: str) -> str:
    folder, state, names = stack.folder, shell.bash(stack.state or "STATE"), environments.naming_variables(stack.folder)
    if names:
        tried = [f"neither its location nor its resources' names show a value of var.{names[0]} that only it has"]
    else:
        tried = ["no variable is named like `env` or `environment`"]
    flags = [f"`--into {state} --var {names[0] if names else 'NAME'}=VALUE`"]
    if options and not stack.environment.own_files:
        tried.append(f"it fits no one of {listed([environments.name_of(each, options) for each in options])} best")
        flags.insert(0, "`--into FILE.tfvars`")
    if stack.environment.workspace is None:
        tried.append("its name gives no workspace")
        flags.insert(0, f"`--into {state} --workspace NAME`")
    name = "the root module" if folder.name == "." else folder.name
    reason = (
        f"{name} serves several environments{f', or may, since {why_shared}' if why_shared else ''}, "
        "and an import would reach them all. The environment of "
        f"{stack.state or 'this state'} could not be identified: "
        f"{'; '.join(tried)}. Give {' or '.join(flags)}"
    )
    if why_shared:
        reason += f". If it has no other state, give `--into {state} --one-state`"
    return reason
