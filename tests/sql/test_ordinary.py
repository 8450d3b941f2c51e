"""SQL as models write it gives through Sayso what it gives straight from the database."""

import json
import re

import pytest

pytestmark = pytest.mark.any_stack

MORE = """
CREATE TABLE "Größen" ("Größe" text PRIMARY KEY, "order" integer, "Unit Price" integer);
INSERT INTO "Größen" VALUES ('groß', 1, 5), ('小', 2, 7);
CREATE TABLE stock (
    item text PRIMARY KEY, have integer DEFAULT 0, twice integer GENERATED ALWAYS AS (have * 2) STORED
);
INSERT INTO stock (item, have) VALUES ('pen', 1), ('ink', 2);
"""
QUERIES = {
    "both": """
SELECT c.name, count(*) FILTER (WHERE o.total > 10) n
    FROM customers AS c LEFT OUTER JOIN orders o
    ON o.customer_id = c.id GROUP BY 1 HAVING count(*) > 0 ORDER BY n DESC NULLS LAST, 1 LIMIT 5
    OFFSET 0;
select id, sum(total) over (partition by status order by id rows between 1 preceding and current
    row), lag(total, 1, 0) over w, dense_rank() over w from orders window w as (order by id) order by
    id
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 3), m AS NOT MATERIALIZED
    (SELECT * FROM n) SELECT * FROM m EXCEPT SELECT 2 ORDER BY 1
/* it's; a note */ SELECT "Größe", g."order", "Unit Price" AS 価格 FROM "Größen" g ORDER BY 2 -- done;
SELECT CASE WHEN total BETWEEN 5 AND 15 THEN 'it''s' ELSE upper(substr(status, 1, 2)) END,
    coalesce(nullif(seen, ''), '-'), CAST(total AS varchar(9))
    FROM Orders WHERE status NOT LIKE 'x!%' ESCAPE '!' AND (id, total) IN (VALUES (1, 10), (3, 30))
    AND seen IS DISTINCT FROM 'a' ORDER BY id
SELECT DISTINCT item AS value, (SELECT max(total) FROM orders) AS key
    FROM order_items JOIN stock USING (item) WHERE NOT EXISTS (SELECT 1 FROM open_orders WHERE id =
    order_id) ORDER BY 1
VALUES (1, 'a'), (2, 'b')
""",
    "sqlite": """
SELECT date('2024-01-31', '+1 month'), strftime('%Y-%m', '2024-02-03'), julianday('2024-01-02') -
    julianday('2024-01-01'), printf('%.2f', 1.5e0), iif(1, 2, 3), .5, 0x10
SELECT j.value ->> '$.a', json_extract(j.value, '$.a'), json_group_array(j.key)
    FROM json_each('[{"a": 1}]') AS j
SELECT `id`, [total], group_concat(DISTINCT status) 'all'
    FROM main.orders WHERE status GLOB 'o*' AND total == 10 AND seen ISNULL AND id NOTNULL
    AND status > '' COLLATE NOCASE LIMIT 0, 5
""",
    "postgres": """
SELECT a, current_timestamp(0) IS NULL FROM jsonb_to_recordset('[{"a": "x"}]') AS r(a varchar(3))
SELECT to_char(date_trunc('month', DATE '2024-02-03' + INTERVAL '1 day'), 'YYYY-MM'), EXTRACT(YEAR
    FROM '2024-01-01'::timestamptz AT TIME ZONE 'UTC')::int, round(avg(total)::numeric(10, 2),
    1)::text, percentile_cont(0.5) WITHIN GROUP (ORDER BY total), string_agg(status, ',' ORDER BY id)
    FROM orders
SELECT d ->> 'a', d #>> '{b,0}', d ? 'a', d @> '{"a": 1}', jsonb_build_object('k', 1)::text
    FROM (SELECT '{"a": 1, "b": [2]}'::jsonb) AS t(d)
SELECT DISTINCT ON (c.id) c.id, l.total, g FROM public.customers c CROSS JOIN LATERAL (SELECT total
    FROM orders WHERE customer_id = c.id) l, generate_series(1, 2) g WHERE name ILIKE ANY
    (ARRAY['i%', $$o%$$]) AND name !~* E'\\\\d' ORDER BY 1, 2, 3 FETCH FIRST 5 ROWS ONLY
SELECT status, count(*), trim(BOTH 'o' FROM min(status)), position('l' IN min(status)),
    substring(min(status) FROM 1 FOR 2) FROM orders GROUP BY ROLLUP (status) ORDER BY 1
""",
}
# Each with the number of rows that it changes, when they run in this order.
CHANGES = {
    "both": """
2 INSERT INTO stock (item, have) VALUES ('pen', 5), ('cap', 1)
    ON CONFLICT (item) DO UPDATE SET have = stock.have + excluded.have
    WHERE stock.have < 9 RETURNING *;
1 INSERT INTO stock (item) SELECT DISTINCT item FROM order_items WHERE true ON CONFLICT DO NOTHING
2 UPDATE orders AS o SET total = o.total + s.n, status = CASE WHEN s.n > 1 THEN 'big' ELSE o.status
    END FROM (SELECT order_id, count(*) AS n FROM order_items GROUP BY 1) s
    WHERE s.order_id = o.id AND o.id < 3
1 UPDATE "Größen" SET ("Größe", "Unit Price") = ('größer', 9) WHERE "order" = 1 -- the key too
2 WITH gone AS (SELECT id FROM orders WHERE status = 'old') DELETE
    FROM orders WHERE id IN (SELECT id FROM gone) RETURNING id
1 INSERT INTO orders DEFAULT VALUES
0 DELETE FROM stock WHERE have < 0
""",
    "sqlite": """
2 REPLACE INTO stock (item, have) VALUES ('pen', 0)
1 INSERT OR IGNORE INTO stock (item) VALUES ('pen'), ('nib')
2 UPDATE OR REPLACE stock SET item = 'pen' WHERE item = 'ink'
""",
    "postgres": """
2 DELETE FROM order_items i USING orders o WHERE o.id = i.order_id AND o.status = 'big'
1 UPDATE stock SET have = DEFAULT WHERE item = ANY ('{pen}'::text[])
""",
}
CONTENTS = ("status, total FROM orders", "* FROM order_items", "* FROM stock", '* FROM "Größen"')


def statements(texts, store):
    return re.split(r"\n(?! )", texts["both"].strip() + texts[store.kind].rstrip())


def contents(store):
    return [sorted(map(repr, store.rows(f"SELECT {each}"))) for each in CONTENTS]


def test_a_query_gives_what_the_database_gives(analyst, store):
    store.script(MORE)
    for sql in statements(QUERIES, store):
        assert analyst.rows(sql) == json.loads(json.dumps(store.rows(sql))) != [], sql


def test_a_change_does_what_the_database_does(analyst, store):
    store.script(MORE)
    for count, _, sql in (each.partition(" ") for each in statements(CHANGES, store)):
        store.admin.execute("BEGIN")
        store.admin.execute(sql).close()
        expected = contents(store)
        store.admin.execute("ROLLBACK")

        action = analyst.change(sql)

        assert action["state"] == "succeeded", (sql, action["reason"])
        assert (action["result"]["rows"], contents(store)) == (int(count), expected), sql
