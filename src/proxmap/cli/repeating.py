"""The command that a report shows: enough to repeat the run, and nothing about this machine."""

import shlex
from pathlib import Path

import click

# These say where the work is done and where it goes, and change no result.
_LOCAL = {"output", "save_map", "open", "as_json", "explain", "scheduler", "n_jobs"}
_FILE_OPTIONS = "metadata", "pair_weights"


def repeating_command() -> str:
    """Return the running command as it was typed, without its local options and folders."""
    context = click.get_current_context()
    parser = context.command.make_parser(context)
    typed, _, params = parser.parse_args(list(context.meta["arguments"]))
    files = list(context.params["files"])
    shown = _portable([*files, *(typed[name] for name in _FILE_OPTIONS if name in typed)])
    words = ["proxmap", str(context.command.name), *(shown.get(name, name) for name in files)]
    for param in dict.fromkeys(params):
        if not isinstance(param, click.Option) or param.name in _LOCAL:
            continue
        flag, value = max(param.opts, key=len), typed[str(param.name)]
        if param.is_flag:
            words.append(flag)
        elif param.multiple:
            words += [word for each in value for word in (flag, each)]
        else:
            words += [flag, shown.get(value, value) if param.name in _FILE_OPTIONS else value]
    return shlex.join(words)


def _portable(names: list[str]) -> dict[str, str]:
    """Keep the paths typed from within the working folder, and shorten the others."""
    away = [Path(name) for name in names if Path(name).is_absolute() or ".." in Path(name).parts]
    return {name: _shortened(Path(name), away) for name in names if Path(name) in away}


def _shortened(path: Path, others: list[Path]) -> str:
    """Return the shortest end of a path that reaches it from here, or else tells it from others."""
    ends = [Path(*path.parts[-depth:]) for depth in range(1, len(path.parts))] or [path]
    # From the root of a disk, the way to a file is its whole path.
    reaching = (end for end in ends[:-1] if end.exists() and end.samefile(path))
    telling = (
        end
        for end in ends
        if all(other == path or other.parts[-len(end.parts) :] != end.parts for other in others)
    )
    text = (next(reaching, None) or next(telling, path)).as_posix()
    return f"./{text}" if text.startswith("-") else text
