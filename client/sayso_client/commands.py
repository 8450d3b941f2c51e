"""Where the words of a shell command lead on this machine, which the gateway cannot see.

The gateway's `shell()` decides whether a command only reads. This module follows wildcards, links and `cd`,
and errs towards listing too much: any word that is the name of an existing file counts as that file.
"""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from .paths import places
from .repositories import finds_another_repository
from .searches import NotKnown, entries_under, hidden_names

FILE_ARGUMENTS = ("reaches", "hiddenNames")
MAX_LENGTH, MAX_PLACES, MAX_FOLDERS = 10_000, 500, 16
# In turn: plain characters, an escaped one, single quotes, and double quotes with nothing to expand.
PIECE = re.compile(
    r"""([^\s'"\\;&|<>()$`{]++|\{\}|\{(?=[\w-]+\}))|\\(.)|'([^']*+)'|"((?:[^"\\$`]|\\.|\$(?=["|\\]))*+)\""""
)
# A word repeats with `+`: around groups that capture, `++` makes `re` raise a SystemError on some texts.
TOKEN = re.compile(
    r"(?P<blank>[ \t]+|\\\n(?=[ \t])|#.*)|(?P<redirect>[0-9]?(?:>[&|>]?|<(?!<))|&>>?)"
    rf"|(?P<separator>&&|\|\|?|;|\n)|(?P<word>(?:{PIECE.pattern})+)|(?s:.)"
)
GREPS = ("grep", "egrep", "fgrep")
FLAGS = {"rg": "FHILPSUachilnoqsuvwx", **dict.fromkeys(GREPS, "EFHILPRachilnoqrsvwx")}  # they take no value


@dataclass(frozen=True)
class Word:
    text: str
    pattern: str | None  # for `glob`, if the shell would expand the word


@dataclass(frozen=True)
class Command:
    after: str  # the separator before it
    words: list[Word]
    redirects: list[Word]


def files_of(text: object, cwd: Path, project: Path | None = None) -> dict[str, list[str]]:
    """The arguments to add to a shell tool's own. There are none if the command cannot be followed.

    `project` is the folder in which the agent started, if an earlier command may have left it.
    """
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        return {}
    try:
        reached, hidden = _follow(_commands(text), cwd, project or cwd)
        found = dict(zip(FILE_ARGUMENTS, (sorted(map(str, reached)), sorted(hidden)), strict=True))
        "".join(name for names in found.values() for name in names).encode()  # JSON cannot carry other bytes
    except (NotKnown, OSError, RuntimeError, ValueError):  # RuntimeError: a loop of links
        return {}
    return found


def _commands(text: str) -> list[Command]:
    commands, redirected = [Command(";", [], [])], False
    for token in TOKEN.finditer(text):
        if token["word"]:
            (commands[-1].redirects if redirected else commands[-1].words).append(_word(token["word"]))
            redirected = False
        elif redirected and not token["blank"]:  # an operator that TOKEN has taken for two
            raise NotKnown
        elif token["separator"]:
            if commands[-1].words or commands[-1].redirects:  # a line may go on after `|` and a comment
                commands.append(Command(token["separator"].replace("\n", ";"), [], []))
        elif token["redirect"]:
            redirected = True
        elif not token["blank"]:
            raise NotKnown
    return commands


def _word(source: str) -> Word:
    text, pattern, expands = "", "", False
    for plain, escaped, single, double in PIECE.findall(source):
        if re.search(r"[=:]~|\[[:^=.]|\*\*", plain):  # shells differ from Python here, or from each other
            raise NotKnown
        piece = plain or escaped or single or re.sub(r'\\([$`"\\])', r"\1", double)
        if not plain and "[" in pattern.replace("[[]", ""):
            raise NotKnown
        text, pattern = text + piece, pattern + (plain or glob.escape(piece))
        expands |= bool(re.search(r"[*?\[]", plain))
    if source.startswith("~"):
        if source.partition("/")[0] != "~":
            raise NotKnown
        text, pattern = str(Path.home()) + text[1:], glob.escape(str(Path.home())) + pattern[1:]
    return Word(text, pattern if expands else None)


def _follow(commands: list[Command], cwd: Path, project: Path) -> tuple[set[Path], set[str]]:
    here, visited = {cwd}, {cwd}  # the folders in which this command may run, and any so far
    reached: set[Path] = set()
    hidden: set[str] = set()
    for index, command in enumerate(commands):
        if command.after in (";", "||"):  # an earlier `cd` may have failed, or been passed over
            here = set(visited)
        targets: set[Path] = set()
        for folder in here:
            reached.add(folder.resolve())
            words = [text for word in command.words for text in _expanded(word, folder)]
            files = [text for word in command.redirects for text in _expanded(word, folder)]
            reached |= _existing([name for name in files if name != os.devnull], folder)
            if words[:1] == ["cd"]:
                targets |= _cd_targets(words, folder)
            elif words and words[0] not in ("echo", "printf"):
                start = _git_folder(words, folder, project) if words[0] == "git" else folder
                named, names = _read_by(words, start)
                reached, hidden = reached | named, hidden | names
        if command.words and command.words[0].text == "cd":
            piped = [each.after for each in commands[index : index + 2] if each.after == "|"]
            here = (here if piped or command.after == "||" else set()) | targets or here
            visited |= here
            reached |= {target.resolve() for target in targets}
        if len(reached) > MAX_PLACES or len(visited) > MAX_FOLDERS:
            raise NotKnown
    return reached, hidden


def _expanded(word: Word, folder: Path) -> list[str]:
    if word.pattern is None:
        return [word.text]
    if word.pattern.count("/") > 8:  # links can make each further level multiply the work
        raise NotKnown
    found = sorted(islice(glob.iglob(word.pattern, root_dir=folder), MAX_PLACES + 1))  # noqa: PTH207
    # A file's name could pass for an option, and in older shells `.*` matches `..`.
    if len(found) > MAX_PLACES or any(name.startswith("-") for name in found):
        raise NotKnown
    if re.search(r"(^|/)\.(\*+|\.\*+|\*?\?\*?|\*\.|\[.*\]\*?)(/|$)", word.pattern):
        raise NotKnown
    return found or [word.text]


def _cd_targets(words: list[str], folder: Path) -> set[Path]:
    if len(words) != 2 or words[1].startswith(("-", "+")):
        raise NotKnown
    # The shell remembers the links that it came through, so a later `..` may lead back along them.
    both = {Path(os.path.normpath(folder / words[1])), (folder / words[1]).resolve()}
    return {target for target in both if target.is_dir()}


def _git_folder(words: list[str], folder: Path, project: Path) -> Path:
    given = iter(words[1:])
    while (option := next(given, "")).startswith("-"):  # after the subcommand, -C means something else
        if option == "-C":
            folder /= next(given, "")
    if finds_another_repository(folder, project):  # its configuration can name programs for git to start
        raise NotKnown
    return folder


def _read_by(words: list[str], folder: Path) -> tuple[set[Path], set[str]]:
    """The places that one program is pointed at, and the hidden files that it would read inside them."""
    program, given = Path(words[0]).name, words[1:]
    named = _existing([name for word in given for name in _possible_names(word)], folder)
    folders = {place for place in named if place.is_dir()}
    searches = (
        program == "rg"
        or (program in GREPS and (folders or _has(given, "rRd", "--rec", "--d")))
        or (program == "diff" and folders)  # with -N, the other folder need not exist
        or ("diff" in given and len(folders) > 1)
        or (program == "git" and "grep" in given and _has(given, "", "--no-index", "--unt"))
    )
    if searches and program != "diff" and (program == "git" or len(_operands(given, program)) < 2):
        folders.add(folder.resolve())  # the first operand is the pattern, and no other says where to look
    elif program in ("find", "ls", "du", "tree") and not folders:
        folders.add(folder.resolve())
    following = {"rg": "L", "find": "L", "ls": "L", "du": "L", "tree": "l", **dict.fromkeys(GREPS, "RS")}
    if program == "diff" or _has(given, following.get(program, ""), "--follow", "-follow", "--deref"):
        links = [Path(entry) for entry in entries_under(folders, follow_links=True) if entry.is_symlink()]
        named |= {place for link in links for place in places(link)}
        folders |= {place for place in named if place.is_dir()}
    named.add(folder.resolve())
    if not searches:
        return named, set()
    obeys_gitignore = program == "rg" and not _has(given, "u", "--no-ignore", "--unr", "--ignore-file")
    return named, hidden_names(folders, _globs(given, program), obeys_gitignore)


def _possible_names(word: str) -> Iterator[str]:
    yield word
    if word.startswith("-"):  # --file=FILE, and ripgrep's -f=FILE
        yield word.partition("=")[2]
    if letters := re.match(r"-[a-zA-Z0-9]{1,20}", word):  # -fFILE. In `cut -d/`, the slash is no folder
        yield from (word[start:] for start in range(2, letters.end() + 1) if word[start:] not in ("/", "."))


def _existing(names: list[str], folder: Path) -> set[Path]:
    paths = [folder / name for name in set(names) if name]
    return {place for path in paths if os.path.lexists(path) for place in places(path)}


def _has(given: list[str], letters: str, *long_options: str) -> bool:
    short = "".join(match[0] for word in given if (match := re.match(r"-[\w.]+", word)))
    return any(letter in short for letter in letters) or any(word.startswith(long_options) for word in given)


def _may_take_value(word: str, program: str) -> bool:
    complete = rf"-[{FLAGS.get(program, 'r')}]+|-[a-zA-Z]*[0-9]+|--[\w-]+=.*"
    return word.startswith("-") and not re.fullmatch(complete, word)


def _operands(given: list[str], program: str) -> list[str]:
    """The words that are certainly neither an option nor an option's value."""
    return [
        word
        for before, word in pairwise(["", *given])
        if not word.startswith("-") and not _may_take_value(before, program)
    ]


def _globs(given: list[str], program: str) -> list[str]:
    """A search's filters on file names. A filter in any form that is not certain counts as `*`."""
    options = ("-g", "--glob", "--iglob") if program == "rg" else ("--include",)
    # After an `--exclude`, GNU grep reads every file that no filter mentions.
    uncertain = r"-[\w.]*g" if program == "rg" else "--(inc|exclude(?!-dir))"
    globs = []
    for before, word, following in zip(["", *given], given, [*given[1:], ""], strict=False):
        option, equals, value = word.partition("=")
        if option in options:
            globs.append("*" if _may_take_value(before, program) else value if equals else following)
        elif re.match(uncertain, word):
            globs.append("*")
    return ["*"] if globs and "--" in given else globs
