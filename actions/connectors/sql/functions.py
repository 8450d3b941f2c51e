"""Which functions a statement may call. A function can read, write or reach out unseen."""

from collections.abc import Collection

from .names import Dialect, lower_ascii


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SQLITE = _words("""
    abs char concat concat_ws format glob hex if ifnull iif instr length like likelihood likely lower ltrim
    max min octet_length printf quote random randomblob replace round rtrim sign soundex substr typeof unhex
    unicode unistr unlikely upper zeroblob sqlite_version
    date datetime julianday strftime time timediff unixepoch
    avg count group_concat median percentile percentile_cont percentile_disc string_agg sum total
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 mod pi
    pow power radians sin sinh sqrt tan tanh trunc
    json json_array json_array_length json_each json_error_position json_extract json_group_array
    json_group_object json_insert json_object json_patch json_pretty json_quote json_remove json_replace
    json_set json_tree json_type json_valid
    jsonb jsonb_array jsonb_extract jsonb_group_array jsonb_group_object jsonb_insert jsonb_object
    jsonb_patch jsonb_remove jsonb_replace jsonb_set
    bm25 highlight match matchinfo offsets snippet
""")

# Keywords that can stand before a "(". The database checks that no function hides behind one.
KEYWORDS = _words("""
    all and any array as asymmetric bernoulli between both by case cast coalesce conflict cube distinct else
    escape except exists extract filter first for from greatest group grouping groups having ilike in
    intersect is join lateral leading least like limit materialized next normalize not nullif offset on only
    or over overlaps overlay placing position range regexp repeatable returning rollup row rows select set
    sets some substring symmetric system then to trailing trim union using values variadic varying when
    where zone
    current_time current_timestamp decimal localtime localtimestamp numeric varchar
""")
# Their values differ between a preview and the run.
CLOCKS = _words("current_date current_time current_timestamp localtime localtimestamp")
VOLATILE = _words("""
    clock_timestamp currval gen_random_uuid lastval nextval now random random_normal randomblob
    statement_timestamp timeofday transaction_timestamp uuidv4 uuidv7 array_sample array_shuffle
""")
# With no more arguments than this, they read the clock.
CLOCK_BY_DEFAULT = {"age": 1, "strftime": 1} | dict.fromkeys(
    _words("date datetime julianday time unixepoch"), 0
)
TIMES_BY_NAME = _words("now today tomorrow yesterday")


def is_harmless(path: tuple[str, ...], dialect: Dialect) -> bool:
    """`path` is the function's name, after its schema if the statement gives that."""
    if dialect == "sqlite":
        return len(path) == 1 and path[0] in SQLITE
    from .postgres_functions import HARMLESS  # which loads psycopg

    return path[:-1] in ((), ("pg_catalog",)) and path[-1] in HARMLESS


def is_listed(path: tuple[str, ...], listed: Collection[str]) -> bool:
    """The connection's list may leave out the schema `public`, and so may the statement.

    A listed name with capitals stands for what a statement means by it, in quotes or without.
    """
    names = {each.removeprefix("public.") for name in listed for each in (name, lower_ascii(name))}
    return ".".join(path).removeprefix("public.") in names
