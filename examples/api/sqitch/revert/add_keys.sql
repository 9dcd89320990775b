BEGIN;
\ir ../../remove_keys.sql
COMMIT;
