DROP FUNCTION idem.keep_table;
