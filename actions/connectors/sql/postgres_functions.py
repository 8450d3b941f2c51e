"""Which of PostgreSQL's functions a statement may call, and the calls that only the catalog reveals."""

import re

from intents.engine.reasons import quoted

from .database import Rejected, Statement
from .names import lower_ascii
from .postgres_session import Session

# They compute a value from their arguments, the clock or chance. None reads a table, a file or a setting.
_HARMLESS = """
array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp every json_agg
json_object_agg jsonb_agg jsonb_object_agg max min mode percentile_cont percentile_disc range_agg
range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy
regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance

cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number

abs acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cbrt ceil ceiling cos cosd cosh cot cotd
degrees div exp factorial floor gcd lcm ln log log10 min_scale mod pi pow power radians random round scale
sign sin sind sinh sqrt tan tand tanh trim_scale trunc width_bucket

ascii bit_count bit_length btrim char_length character_length chr concat concat_ws convert_from convert_to
decode encode format get_bit get_byte initcap left length lower lpad ltrim md5 normalize octet_length overlay
parse_ident position quote_ident quote_literal quote_nullable regexp_count regexp_instr regexp_like
regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr repeat
replace reverse right rpad rtrim set_bit set_byte sha224 sha256 sha384 sha512 split_part starts_with
string_to_array string_to_table strpos substr substring to_ascii to_hex translate unistr upper

age clock_timestamp date date_bin date_part date_trunc extract isfinite justify_days justify_hours
justify_interval make_date make_interval make_time make_timestamp make_timestamptz now overlaps
statement_timestamp timeofday timezone to_char to_date to_number to_timestamp transaction_timestamp

array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position
array_positions array_prepend array_remove array_replace array_to_string array_upper cardinality
generate_series generate_subscripts trim_array unnest

array_to_json json_array_elements json_array_elements_text json_array_length json_build_array
json_build_object json_each json_each_text json_extract_path json_extract_path_text json_object
json_object_keys json_populate_record json_populate_recordset json_strip_nulls json_to_record
json_to_recordset json_typeof jsonb_array_elements jsonb_array_elements_text jsonb_array_length
jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path
jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_keys jsonb_path_exists jsonb_path_match
jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_populate_record jsonb_populate_recordset
jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof
jsonb_exists jsonb_exists_all jsonb_exists_any row_to_json to_json to_jsonb

daterange int4range int8range isempty lower_inc lower_inf numrange range_merge tsrange tstzrange upper_inc
upper_inf

phraseto_tsquery plainto_tsquery setweight to_tsquery to_tsvector ts_headline ts_rank ts_rank_cd
websearch_to_tsquery

abbrev broadcast family host hostmask masklen netmask network

bool char float4 float8 int2 int4 int8 money numeric point text time timestamp timestamptz timetz xml

enum_first enum_last enum_range gen_random_uuid num_nonnulls num_nulls pg_size_pretty pg_typeof
"""
HARMLESS = frozenset(_HARMLESS.split())

# Whether the function `p` is a user's, which may do anything. All that initdb makes has a lower oid.
# A superuser's word is taken that a function is immutable: citext and others overload `=` and `max`.
USERS_OWN = """
p.oid >= 16384 AND NOT (p.provolatile = 'i' AND EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype IN ('e', 'i')
))
"""
# Each function that the statement may call without the parser seeing it, and what would have to be written.
# No statement can call one that takes `internal`, nor one that a built-in one hides, as with pgcrypto's
# gen_random_uuid.
# An extension's operator may be only stable, as pg_trgm's `%` is, which reads a setting.
HIDDEN_CALLS = f"""
WITH calls (function, kind, spelling) AS (
    SELECT oid, CASE WHEN proname = ANY($1::name[]) THEN 'function' ELSE 'attribute' END, proname
    FROM pg_proc f WHERE proname = ANY($1::name[] || $2::name[])
        AND pronamespace IN ('pg_catalog'::regnamespace, to_regnamespace('public'))
        AND prorettype <> 'trigger'::regtype AND 'internal'::regtype <> ALL(proargtypes)
        AND (oid < 16384 OR pronargs > 0 OR NOT EXISTS (
            SELECT FROM pg_proc WHERE oid < 16384 AND proname = f.proname AND pronargs = 0
        ))
        AND (proname = ANY($1::name[]) OR pronargs >= 1 AND pronargs - pronargdefaults <= 1)
    UNION ALL
    SELECT oprcode, 'operator', oprname FROM pg_operator o WHERE oid >= 16384 AND NOT EXISTS (
        SELECT FROM pg_depend, pg_proc p WHERE classid = 'pg_operator'::regclass AND objid = o.oid
            AND deptype = 'e' AND p.oid = oprcode AND provolatile = 's'
    )
    UNION ALL
    SELECT castfunc, 'cast', (SELECT typname FROM pg_type WHERE oid = casttarget AND oid >= 16384)
    FROM pg_cast WHERE oid >= 16384
    UNION ALL
    SELECT refobjid, 'domain', (SELECT typname FROM pg_type WHERE oid = contypid)
    FROM pg_constraint c JOIN pg_depend ON classid = 'pg_constraint'::regclass AND objid = c.oid
    WHERE contypid >= 16384 AND refclassid = 'pg_proc'::regclass
)
SELECT kind, spelling, pronamespace::regnamespace::text AS schema, proname AS name, p.oid < 16384 AS built_in
FROM calls, LATERAL (SELECT * FROM pg_proc WHERE oid = function OFFSET 0) p
WHERE {USERS_OWN} OR p.oid < 16384 AND provolatile <> 'i'
"""  # noqa: S608
KINDS = {
    "function": "a function",
    "attribute": "a name after a dot",
    "operator": "an operator",
    "cast": "a cast",
    "domain": "a domain's check",
}


def check_calls(session: Session, statement: Statement) -> bool:
    """Refuses a call that the parser could not see. True if one that is allowed may touch tables."""
    listed = {*session.target.functions, *map(lower_ascii, session.target.functions)}
    text = statement.text.lower()
    opaque = bool(statement.functions & {name.rpartition(".")[2] for name in listed})
    calls = session.look_up(HIDDEN_CALLS, list(statement.functions), list(statement.attributes))
    for kind, spelling, schema, name, built_in in calls:
        if built_in and name in HARMLESS:
            continue
        is_written = _is_written(kind, spelling, text)
        opaque |= kind != "domain" or spelling.lower() in text  # an operator or a cast may apply unwritten
        full_name = f"{schema}.{name}"
        is_listed = full_name in listed or (name in listed and schema in ("public", "pg_catalog"))
        if is_written and not is_listed:
            advice = "If it is a column, name it without its table. " * (kind == "attribute")
            raise Rejected(
                f"The statement may call {quoted(full_name)} (as {KINDS[kind]}), which is not "
                f"known to be harmless. {advice}An admin can list it in the connection's `functions`.",
                touched=set(),
            )
    return opaque


def _is_written(kind: str, spelling: str | None, text: str) -> bool:
    if kind in ("function", "attribute"):
        return True
    if spelling is None:  # a cast to a built-in type, which has several names
        return "::" in text or "cast" in text
    if kind == "operator":
        return spelling in text or (spelling == "<>" and "!=" in text)
    # A column often has its type's name, such as `email`.
    name = re.escape(spelling.lower().replace('"', '""'))
    may_cast = any(sign in text for sign in ("::", "cast", "/*", "--", "_to_record"))
    return bool(re.search(name if may_cast else rf"""{name}"?\s*(e?'|u&|\$)""", text))
