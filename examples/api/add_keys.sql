-- Gives all six tables idempotency keys. Callers that send no key see no change.
-- It locks them until commit: for large tables in use, see idem.enable_keys_sql().

CREATE EXTENSION IF NOT EXISTS idem;

SELECT idem.enable_keys('"user"', fingerprint => true);
SELECT idem.enable_keys('organization', fingerprint => true);
SELECT idem.enable_keys('workspace', fingerprint => true);
SELECT idem.enable_keys('connection', fingerprint => true);

-- Sources and destinations are separate endpoints that share these tables,
-- so one key may create one of each.
SELECT idem.enable_keys('actor_definition', '{actor_type}', fingerprint => true);
SELECT idem.enable_keys('actor', '{actor_type}', fingerprint => true);
