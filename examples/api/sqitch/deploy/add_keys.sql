BEGIN;
\ir ../../add_keys.sql
COMMIT;
