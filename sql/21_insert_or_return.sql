-- Creating a row once.

-- SETOF keeps (f()).* from calling it once for each column.
CREATE FUNCTION idem.insert_or_return(
    target anyelement, data jsonb, key_columns text[] DEFAULT NULL, ignore_columns text[] DEFAULT NULL
) RETURNS SETOF anyelement
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'idem_insert_or_return';
COMMENT ON FUNCTION idem.insert_or_return IS 'Inserts a row, or returns the one that already has its key';

CREATE FUNCTION idem.insert_or_return_all(
    target anyelement, data jsonb, key_columns text[] DEFAULT NULL, ignore_columns text[] DEFAULT NULL
) RETURNS TABLE (ordinal integer, created boolean, result anyelement)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'idem_insert_or_return_all';
COMMENT ON FUNCTION idem.insert_or_return_all IS 'insert_or_return for each object of a list, in order';

CREATE FUNCTION idem.next_batch_row(target anyelement) RETURNS SETOF anyelement
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'idem_next_batch_row';
COMMENT ON FUNCTION idem.next_batch_row IS 'Internal: feeds the INSERT that insert_or_return_all runs';
