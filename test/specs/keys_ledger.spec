# Racing attempts at one request, and at one update.

setup
{
    CREATE EXTENSION idem;
    CREATE TABLE t (id integer PRIMARY KEY, n integer, updates integer);
    INSERT INTO t VALUES (1, 0, 0);
    CREATE FUNCTION count_update() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN NEW.updates := OLD.updates + 1; RETURN NEW; END';
    CREATE TRIGGER count_update BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION count_update();
    CREATE TABLE lapsed AS SELECT token FROM idem.begin_request('lapsed', lease => '1 microsecond');
    DO $$ BEGIN
        PERFORM idem.finish_request(token, '"done"') FROM idem.begin_request('done');
        PERFORM idem.finish_request(token, '"old"') FROM idem.begin_request('expired', keep => '1 microsecond');
    END $$;
}
teardown { DROP TABLE t, lapsed; DROP FUNCTION count_update; DROP EXTENSION idem CASCADE; }

session a
setup { BEGIN; }
step a_whole { SELECT idem.finish_request(token, '"a"') FROM idem.begin_request('new', lease => '1 microsecond'); }
step a_done { SELECT response FROM idem.begin_request('done'); }
step a_take_over { SELECT attempt FROM idem.begin_request('lapsed'); }
step a_finish_late { SELECT idem.finish_request(token, '"late"') FROM lapsed; }
step a_expired { SELECT replayed FROM idem.begin_request('expired'); }
step a_purge { SELECT idem.purge_requests(); }
step a_update { SELECT * FROM idem.update_once(NULL::t, 'k', jsonb_build_object('id', 1), jsonb_build_object('n', 1)); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot { SELECT 1 AS snapshot; }
step b_new { SELECT replayed, attempt, response FROM idem.begin_request('new'); }
step b_done { SELECT response FROM idem.begin_request('done'); }
step b_take_over { SELECT replayed, attempt, response FROM idem.begin_request('lapsed'); }
step b_finish_late { SELECT idem.finish_request(token, '"late"') FROM lapsed; }
step b_expired { SELECT replayed FROM idem.begin_request('expired'); }
step b_purge { SELECT idem.purge_requests(); }
step b_update { SELECT * FROM idem.update_once(NULL::t, 'k', jsonb_build_object('id', 1), jsonb_build_object('n', 1)); }
step b_end { COMMIT; }

# An uncommitted attempt is in progress whatever its lease, and nobody waits for it.
permutation read_committed a_whole b_new b_end a_commit b_new
permutation repeatable_read a_whole b_new b_end a_commit b_new
permutation serializable a_whole b_new b_end a_commit b_new

# It commits after the second caller took its snapshot.
permutation read_committed b_snapshot a_whole a_commit b_new b_end
permutation repeatable_read b_snapshot a_whole a_commit b_new b_end
permutation serializable b_snapshot a_whole a_commit b_new b_end

# It rolls back.
permutation a_whole a_rollback b_new

# Replays do not get in each other's way.
permutation a_done b_done a_commit

# Only one caller takes a lapsed request over, or reuses an expired key.
permutation a_take_over a_expired b_take_over b_expired b_purge a_commit

# The old holder is overtaken while it tries to finish.
permutation a_take_over b_finish_late a_commit

# It finishes first.
permutation a_finish_late b_take_over a_commit b_take_over

# A purge is no attempt: it is waited for.
permutation a_purge b_expired a_commit

# An update is applied once.
permutation read_committed a_update b_update a_commit b_end
permutation repeatable_read a_update b_update a_commit b_end
permutation serializable a_update b_update a_commit b_end

# The first rolls back, so the second applies it.
permutation read_committed a_update b_update a_rollback b_end
permutation repeatable_read a_update b_update a_rollback b_end
permutation serializable a_update b_update a_rollback b_end
