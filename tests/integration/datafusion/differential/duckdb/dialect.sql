-- What makes DuckDB read the generated queries as we do. Each heading is a row of the table in docs/dialect.md.

-- # Dividing integers
SET integer_division = true;

-- # A literal with a fraction
-- DuckDB gets an exponent where a float is meant.

-- # Dividing floats by zero
-- DuckDB gives no answer.

-- # Where NULL sorts
SET default_null_order = 'nulls_last_on_asc_first_on_desc';
SET order_by_non_integer_literal = true;

-- # Integers past 64 bits
-- Narrow columns are loaded as BIGINT. DuckDB gives no answer where ours wraps.
CREATE MACRO signed(x) AS CAST(x AS BIGINT);

-- # Dividing and averaging decimals
-- Both sides are cut to the same digits. The small factor undoes the rounding of DuckDB's float.
CREATE MACRO cut(x, digits) AS CAST(trunc(x * (1 + 1e-14) * 10 ^ digits) / 10 ^ digits AS DECIMAL(11, 3));

-- # Decimals of different scales
-- A sum gets room for further digits, and so does each side of a set operation.
CREATE MACRO narrowed(x) AS CASE WHEN CAST(x AS DECIMAL(28, 10)) <> x THEN error('too many digits') ELSE CAST(x AS DECIMAL(28, 10)) END;
CREATE MACRO unrounded(x) AS CAST(x AS DECIMAL(38, 20));

-- # Time zones
-- The session has the zone of the query's timestamp columns. DuckDB would forget it between a value and a subquery.
CREATE MACRO instant(time) AS CAST(time AS TIMESTAMPTZ);

-- # An hour that the clocks repeat
-- DuckDB gets a bin of one hour for `date_trunc`, and a difference without days of 25 hours.
-- It gives no answer for the time on the wall of the first such hour.
CREATE MACRO to_local_time(time) AS CASE WHEN instant(CAST(time AS TIMESTAMP)) <> instant(time) THEN error('a repeated hour') ELSE CAST(time AS TIMESTAMP) END;
CREATE MACRO seconds_between(a, b) AS (epoch_us(CASE WHEN true THEN a ELSE b END) - epoch_us(CASE WHEN true THEN b ELSE a END)) / 1e6;

-- # Casting to an integer
-- A number is truncated first, and text must be a whole number.
CREATE MACRO digits(text) AS CASE WHEN regexp_full_match(text, '\s*[-+]?\d+\s*') THEN text END;

-- # The sign of NaN and of zero
-- DuckDB gives no answer for a query that computes a negative one.
CREATE MACRO unsigned(x) AS CASE WHEN signbit(x) AND (x = 0 OR isnan(x)) THEN error('a sign that only we order by') ELSE x END;

-- # Summer time after 2099
-- DuckDB gives no answer.
CREATE MACRO known_clocks(day) AS CASE WHEN year(day) > 2099 AND month(day) BETWEEN 3 AND 11 THEN error('summer time after 2099') ELSE day END;

-- # A date plus days or months
-- The query casts the sum back to a date.

-- # Patterns
-- DuckDB gets the regular expression for SIMILAR TO, and an ESCAPE for LIKE.
CREATE MACRO matches(text, pattern) AS regexp_matches(text, pattern);

-- # `substr` before the first character
CREATE MACRO from_place(text, place, size) AS substr(text, greatest(place, 1), greatest(size + least(place - 1, 0), 0) + 0 * place);

-- # NULL in two arrays
CREATE MACRO has_null(list) AS list_count(list) < length(list);
CREATE MACRO array_has_any(list, wanted) AS list_has_any(list, wanted) OR (has_null(list) AND has_null(wanted));
CREATE MACRO array_has_all(list, wanted) AS list_has_all(list, wanted) AND (has_null(list) OR NOT has_null(wanted));

-- # Names of functions
CREATE MACRO array_has(list, x) AS CASE WHEN x IS NOT NULL THEN list_contains(list, x) END;
CREATE MACRO nvl2(tested, known, unknown) AS CASE WHEN tested IS NOT NULL THEN known ELSE unknown END;
CREATE MACRO array_max(list) AS list_max(list);
CREATE MACRO array_min(list) AS list_min(list);
CREATE MACRO empty(list) AS length(list) = 0;
CREATE MACRO make_array(first, second) AS [first, second];
CREATE MACRO joined(list, separator) AS CASE WHEN list IS NOT NULL THEN coalesce(array_to_string(list, separator), '') END;
CREATE MACRO regexp_match(text, pattern) AS CASE WHEN regexp_matches(text, pattern) THEN [regexp_extract(text, pattern, 1), regexp_extract(text, pattern, 2)] END;
CREATE MACRO to_char(time, format) AS strftime(time, format);
CREATE MACRO to_unixtime(time) AS CAST(trunc(epoch(time)) AS BIGINT);
CREATE MACRO to_timestamp_millis(number) AS epoch_ms(CAST(number AS BIGINT));
CREATE MACRO date_bin(width, time) AS time_bucket(width, time);
