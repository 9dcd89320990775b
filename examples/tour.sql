-- The tour that make demo gives. It runs in any database: psql --echo-queries -f examples/tour.sql

\set ON_ERROR_STOP on
\set SHOW_CONTEXT never
\pset footer off

CREATE EXTENSION IF NOT EXISTS idem;

\echo
\echo '=== 1. Once: a retried create returns the first row'
\echo

CREATE TABLE source (id serial PRIMARY KEY, name text NOT NULL, resource urn);
SELECT idem.enable_keys('source', key_type => 'text');

SELECT * FROM idem.insert_or_return(NULL::source,
    '{"idempotency_key": "request-1", "name": "CRM", "resource": "urn:hubspot:acme"}');

\echo '-- The answer was lost on its way, so the client sends the request again.'
SELECT * FROM idem.insert_or_return(NULL::source,
    '{"idempotency_key": "request-1", "name": "CRM", "resource": "urn:hubspot:acme"}');

SELECT count(*) FROM source;

\echo '=== 2. One name: URNs are normalised, matched by prefix, and checked'
\echo

SELECT id, id <@ 'urn:kafka:prod' AS in_prod
FROM CAST('URN:Kafka:prod:topic:orders' AS urn) AS id;

\echo '-- This one is malformed, and the error says where and why.'
\set ON_ERROR_STOP off
SELECT 'urn:big_query:prod:table:orders'::urn;
\set ON_ERROR_STOP on

\echo
\echo '=== 3. In order: a job depends on whichever job writes what it reads'
\echo

SELECT name, action FROM idem.deploy('shop', '[
    {"name": "revenue", "sources": ["urn:pg:dwh:table:orders", "urn:pg:dwh:table:rates"],
                        "destination": "urn:pg:dwh:table:revenue"},
    {"name": "orders",  "sources": ["urn:kafka:prod:topic:orders"],
                        "destination": "urn:pg:dwh:table:orders"},
    {"name": "rates",   "destination": "urn:pg:dwh:table:rates"},
    {"name": "report",  "sources": ["urn:pg:dwh:table:revenue"]}]');

SELECT job, level, priority FROM idem.plan();

SELECT * FROM idem.downstream('orders');
