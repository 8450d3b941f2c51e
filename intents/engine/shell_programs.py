"""The programs that only read and print, and the options with which that holds. Nothing else is read-only.

In `options`, `-a` takes no value, `-n=` needs one, `-f=FILE` needs one that names a file, `--color[=]` may
have one attached, and `-NUMBER` stands for `-5`. Check a new option against the GNU and the BSD program.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    options: str = ""
    text: str = ""  # a pattern for the first operand, if that is not a file
    text_unless: str = ""  # the options that make the first operand a file after all
    operands_are_files: bool = True
    max_operands: int | None = None
    reads_folder: bool | str = False  # the current one, if it is given no file: always, or with these options
    options_anywhere: bool = False  # the BSD versions of the others take a late option for a file


ANY = r"(?s).*"
# No brackets, since seds disagree on whether a slash inside them ends the pattern.
SED_TEXT = r"(?:[^/\\\[\n]|\\[^\nc])*+"
SED_LINE = rf"(?:[0-9]++|\$|/{SED_TEXT}/)"
SED_COMMAND = (
    rf" *+(?:{SED_LINE}(?:, *+(?:{SED_LINE}|\+[0-9]++))?)? *+(?:[pdq=]|s/{SED_TEXT}/{SED_TEXT}/[gp]*+)"
)
SEARCH = """-c -F -h -H -i -l -n -o -q -v -w -A= -B= -C= -e= -f=FILE -m= --after-context= --before-context=
    --count --files-with-matches --files-without-match --fixed-strings --ignore-case --invert-match
    --line-number --max-count= --only-matching --quiet --word-regexp"""
GREP = Program(
    f"""{SEARCH} -a -b -E -I -L -P -r -R -s -x -NUMBER --binary-files= --color[=] --context[=] --exclude=
    --exclude-dir= --extended-regexp --file=FILE --include= --no-filename --recursive --regexp=
    --with-filename""",
    text=ANY,
    text_unless="-e -f --file --regexp",
    reads_folder="-r -R --recursive",
    options_anywhere=True,
)
GIT_DIFF = """-b -p -s -w -M[=] -U[=] --check --color[=] --diff-filter= --ignore-all-space --name-only
    --name-status --no-color --no-ext-diff --no-patch --numstat --patch --shortstat --stat[=] --summary
    --unified[=] --word-diff[=]"""
GIT_LOG = f"""{GIT_DIFF} -i -G= -n= -S= -NUMBER --abbrev-commit --after= --all --author= --before= --date=
    --decorate[=] --first-parent --follow --format[=] --graph --grep= --max-count= --merges --no-merges
    --oneline --pretty[=] --reverse --since= --until="""

PROGRAMS = {
    "basename": Program(operands_are_files=False),
    "cat": Program("-A -b -e -E -n -s -t -T -v"),
    "cd": Program(max_operands=1),
    "cmp": Program("-l -s"),
    "cut": Program("-s -b= -c= -d= -f="),
    "diff": Program("-b -B -i -N -q -r -u -w -y -U= --brief"),
    "dirname": Program(operands_are_files=False),
    "du": Program("-a -c -h -k -m -s -d= --max-depth=", reads_folder=True),
    "egrep": GREP,
    "false": Program(max_operands=0),
    "grep": GREP,
    "head": Program("-q -c= -n= -NUMBER --bytes= --lines="),
    "ls": Program(
        "-1 -a -A -d -F -h -i -l -n -p -r -R -s -S -t --all --color[=]",
        reads_folder=True,
        options_anywhere=True,
    ),
    "nl": Program("-b= -n= -s= -v= -w="),
    "printf": Program(text=r"(?:[^%]|%[s%])*+", operands_are_files=False),  # %n sets a variable
    "pwd": Program("-L -P", max_operands=0, reads_folder=True),
    "readlink": Program("-f"),
    "realpath": Program(),
    "rg": Program(
        f"""{SEARCH} -a -I -N -P -s -S -u -U -x -g= -M= -t= -T= --color= --context= --file=FILE --files
        --glob= --heading --hidden --max-columns= --max-depth= --multiline --no-filename
        --no-heading --no-ignore --regexp= --smart-case --type= --type-not= --with-filename""",
        text=ANY,
        text_unless="-e -f --file --files --regexp",
        reads_folder=True,
        options_anywhere=True,
    ),
    "sed": Program("-E -n -r", text=rf"{SED_COMMAND}(?:;{SED_COMMAND})*+;?"),
    "sort": Program("-b -f -h -n -r -s -u -V -k= -t="),
    "stat": Program("-c= --format="),
    "tail": Program("-q -c= -n= -NUMBER --bytes= --lines="),
    "test": Program("-d -e -f -s", max_operands=1),
    "tr": Program("-c -d -s", operands_are_files=False),
    "true": Program(max_operands=0),
    "uniq": Program("-c -d -i -u", max_operands=1),  # it writes to a second
    "wc": Program("-c -l -m -w"),
    "which": Program("-a", operands_are_files=False),
}
GIT_COMMANDS = {
    "blame": Program("-e -l -s -w -L=", options_anywhere=True),
    "branch": Program("-a -r -v --all --list --remotes --show-current", max_operands=0),
    "diff": Program(f"{GIT_DIFF} --cached --exit-code --quiet --staged", options_anywhere=True),
    "grep": Program(f"{SEARCH} -E -I -L -P --cached", text=ANY, text_unless="-e -f", options_anywhere=True),
    "log": Program(GIT_LOG, options_anywhere=True),
    "ls-files": Program(
        "-c -d -m -o -s --cached --exclude-standard --modified --others", options_anywhere=True
    ),
    "remote": Program("-v", max_operands=0),
    "rev-parse": Program("--abbrev-ref[=] --is-inside-work-tree --short[=] --show-toplevel --verify"),
    "show": Program(GIT_LOG, options_anywhere=True),
    "status": Program(
        "-b -s -u[=] --branch --porcelain[=] --short --untracked-files[=]", options_anywhere=True
    ),
}
GIT_STARTS_A_PROGRAM = r"%[-+ ]?[G(]"  # a format that checks a signature, or runs `git describe`
# find has a grammar of its own: folders, and then these.
FIND = Program(
    """! ( ) -a -and -empty -false -ls -not -o -or -print -print0 -prune -quit -true -iname= -ipath= -iregex=
    -maxdepth= -mindepth= -mmin= -mtime= -name= -newer=FILE -path= -perm= -printf= -regex= -size= -type="""
)
# For `opened`, which rules deny on. A program that is missing here only leaves its command to a person.
OPENS_ITS_FILES = """. awk base64 cat cmp cp curl cut dd diff egrep git-blame git-diff git-grep git-log
    git-show grep gzip head hexdump less ln more mv nl od rg rsync scp sed sort source strings tac tail tar
    tee uniq wc xxd zip"""
FILTERS_BY_NAME = {"--exclude", "--exclude-dir", "--glob", "-g"}
RUNS_ITS_ARGUMENTS = {"command", "env", "exec", "nohup", "sudo", "time"}
# Keywords, and the builtins that run text or change what later words mean.
CHANGES_THE_SHELL = """. [[ ]] alias bind builtin case command compgen coproc declare do done elif else enable
    esac eval exec export fc fi for function getopts hash history if in let local mapfile popd pushd read
    readarray readonly select set shopt source then time trap typeset unalias unset until while ! { }"""
