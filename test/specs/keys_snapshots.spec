# The direct probe of the index must behave as SELECT does under old and serializable snapshots.

setup
{
    CREATE EXTENSION idem;
    CREATE TABLE t (idempotency_key integer UNIQUE, maker text, name text);
    INSERT INTO t VALUES (8, 'old', 'before'), (9, 'old', 'other');
}
teardown { DROP TABLE t; DROP EXTENSION idem CASCADE; }

session a
step a_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_create { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'a')); }
step a_read_8 { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 8, 'maker', 'a')); }
step a_write_9 { UPDATE t SET maker = 'a' WHERE ctid = '(0,2)'; }
step a_rename { UPDATE t SET name = 'after' WHERE idempotency_key = 8; }
step a_index { CREATE UNIQUE INDEX ON t (name); }
step a_commit { COMMIT; }

session b
step b_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step b_create { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 2, 'maker', 'b')); }
step b_read_9 { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 9, 'maker', 'b')); }
step b_write_8 { UPDATE t SET maker = 'b' WHERE ctid = '(0,1)'; }
step b_by_old_name { SELECT maker, name FROM idem.insert_or_return(NULL::t, jsonb_build_object('name', 'before'), ARRAY['name']); }
step b_commit { COMMIT; }

# Creating neighbouring keys is no conflict.
permutation a_begin b_begin a_create b_create a_commit b_commit

# A replay is a read, so write skew through it is caught.
permutation a_begin b_begin a_read_8 b_read_9 a_write_9 b_write_8 a_commit b_commit

# An index newer than the snapshot files the old row under its new name.
permutation b_begin a_rename a_index b_by_old_name b_commit
