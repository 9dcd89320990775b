/*
 * Has the server parse and analyse a job's statements, runs none of them, and
 * notes the relations that they read and write.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "parser/parsetree.h"
#include "rewrite/prs2lock.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/identity.h"
#include "common/json.h"
#include "deploy/plugin_postgres.h"
#include "urn/urn.h"

typedef struct Lineage
{
	const char *sql;
	const char *scope;
	List *read;					 /* relations' OIDs */
	List *written;				 /* URNs as text, since a destination need not exist yet */
	QueryEnvironment *temporary; /* the temporary tables that the statements make */
} Lineage;

static void add_statement(Lineage *lineage, Node *statement);

static void
bad_spec(const char *field, const char *expected)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("spec.%s must be %s", field, expected)));
}

static char *
spec_string(const JsonbValue *spec, const char *field, char *if_absent)
{
	JsonbValue *value = json_field(spec, field);
	char *string = value != NULL ? json_cstring(value) : if_absent;

	if (string == NULL || string[0] == '\0')
		bad_spec(field, "a string that is not empty");
	return string;
}

static char *
spec_search_path(const JsonbValue *spec)
{
	JsonbValue *schemas = json_field(spec, "search_path");
	StringInfoData path;

	if (!json_is_array(schemas))
		return spec_string(spec, "search_path", "public");
	initStringInfo(&path);
	for (JsonCursor schema = json_items(schemas); json_next(&schema);)
	{
		if (schema.value.type != jbvString)
			bad_spec("search_path", "a string or a list of strings");
		appendStringInfo(&path, "%s%s", path.len > 0 ? ", " : "",
						 quote_identifier(json_cstring(&schema.value)));
	}
	return path.data;
}

/* Unless the caller's temporary schema is named last, it is searched first. */
static void
set_search_path(const char *path)
{
	identity_set("search_path", psprintf("%s%spg_temp", path, path[0] != '\0' ? ", " : ""));
}

static char *
table_urn(const Lineage *lineage, Oid schema, const char *table)
{
	/* As for anyone else, the caller's temporary tables are not there. */
	if (isAnyTempNamespace(schema))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation \"%s\" does not exist", table)));
	return urn_to_string(urn_build("urn", "postgres", lineage->scope, "table",
								   psprintf("%s.%s", get_namespace_name(schema), table)));
}

static char *
relation_urn(const Lineage *lineage, Oid relation)
{
	return table_urn(lineage, get_rel_namespace(relation), get_rel_name(relation));
}

/* The query of a view or materialized view, else NULL. */
static Query *
definition_of(Oid relation_id)
{
	Relation relation = relation_open(relation_id, AccessShareLock);
	Query *definition = NULL;

	for (int i = 0; relation->rd_rules != NULL && i < relation->rd_rules->numLocks; i++)
	{
		if (relation->rd_rules->rules[i]->event == CMD_SELECT)
			definition = copyObjectImpl(linitial(relation->rd_rules->rules[i]->actions));
	}
	relation_close(relation, NoLock);
	return definition;
}

/* The relation that a view over just one passes its writes on to, else InvalidOid. */
static Oid
only_relation_under(Oid view)
{
	Query *query = get_rel_relkind(view) == RELKIND_VIEW ? definition_of(view) : NULL;
	List *from = query != NULL ? query->jointree->fromlist : NIL;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return InvalidOid;
	return rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable)->relid;
}

static void
add_written(Lineage *lineage, Oid relation)
{
	List *views = NIL;
	Oid under;

	/* CREATE OR REPLACE can make views that read each other. */
	while (OidIsValid(under = only_relation_under(relation)) && !list_member_oid(views, under))
	{
		views = lappend_oid(views, relation);
		relation = under;
	}
	lineage->written = lappend(lineage->written, relation_urn(lineage, relation));
}

static bool
is_temporary(const Lineage *lineage, const RangeVar *name)
{
	return name->relpersistence == RELPERSISTENCE_TEMP ||
		   (name->schemaname == NULL && get_ENR(lineage->temporary, name->relname) != NULL);
}

static void
add_created(Lineage *lineage, const RangeVar *name)
{
	if (name->relpersistence != RELPERSISTENCE_TEMP)
		lineage->written =
			lappend(lineage->written,
					table_urn(lineage, RangeVarGetCreationNamespace(name), name->relname));
}

static void
add_emptied_or_filled(Lineage *lineage, const RangeVar *name)
{
	if (!is_temporary(lineage, name))
		add_written(lineage, RangeVarGetRelid(name, AccessShareLock, false));
}

static bool
add_relations(Node *node, void *argument)
{
	Lineage *lineage = argument;
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, add_relations, lineage);

	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		/* What is in no FROM clause is a stand-in, such as EXCLUDED or a rule's OLD. */
		if (foreach_current_index(cell) + 1 == query->resultRelation)
			add_written(lineage, entry->relid);
		else if (entry->rtekind == RTE_RELATION && entry->inFromCl)
			lineage->read = list_append_unique_oid(lineage->read, entry->relid);
	}
	return query_tree_walker(query, add_relations, lineage, 0);
}

static Query *
analyze(const Lineage *lineage, Node *statement)
{
	RawStmt raw = {.type = T_RawStmt, .stmt = statement};

	return parse_analyze_fixedparams(&raw, lineage->sql, NULL, 0, lineage->temporary);
}

/* Lets later statements read a temporary table, which is never really made. */
static void
declare_temporary(Lineage *lineage, const IntoClause *into, const Query *query)
{
	EphemeralNamedRelation table = palloc0(sizeof(EphemeralNamedRelationData));
	TupleDesc columns = ExecCleanTypeFromTL(query->targetList);

	for (int i = 0; i < Min(columns->natts, list_length(into->colNames)); i++)
		namestrcpy(&TupleDescAttr(columns, i)->attname, strVal(list_nth(into->colNames, i)));
	table->md.name = into->rel->relname;
	table->md.tupdesc = columns;
	table->md.enrtype = ENR_NAMED_TUPLESTORE;
	unregister_ENR(lineage->temporary, table->md.name);
	register_ENR(lineage->temporary, table);
}

static void
cannot_follow(Node *statement)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot tell what %s reads and writes; list the sources and destination "
						   "instead of using the plugin",
						   GetCommandTagName(CreateCommandTag(statement)))));
}

/* SELECT INTO, too, is a CREATE TABLE AS once it is analysed. */
static void
add_query(Lineage *lineage, Node *statement)
{
	Query *query = analyze(lineage, statement);

	if (query->commandType == CMD_UTILITY)
	{
		CreateTableAsStmt *create = castNode(CreateTableAsStmt, query->utilityStmt);

		query = castNode(Query, create->query);
		if (query->commandType == CMD_UTILITY)
			cannot_follow(query->utilityStmt);
		add_created(lineage, create->into->rel);
		if (create->into->rel->relpersistence == RELPERSISTENCE_TEMP)
			declare_temporary(lineage, create->into, query);
	}
	(void) add_relations((Node *) query, lineage);
}

static void
add_copy(Lineage *lineage, const CopyStmt *copy)
{
	if (copy->query != NULL)
		add_statement(lineage, copy->query);
	else if (copy->is_from)
		add_emptied_or_filled(lineage, copy->relation);
	else if (!is_temporary(lineage, copy->relation))
		lineage->read = list_append_unique_oid(
			lineage->read, RangeVarGetRelid(copy->relation, AccessShareLock, false));
}

static void
add_refresh(Lineage *lineage, const RefreshMatViewStmt *refresh)
{
	Oid view = RangeVarGetRelid(refresh->relation, AccessShareLock, false);

	add_written(lineage, view);
	(void) add_relations((Node *) definition_of(view), lineage);
}

static void
follow_setting(VariableSetStmt *set)
{
	if (set->kind == VAR_SET_VALUE && pg_strcasecmp(set->name, "search_path") == 0)
		set_search_path(ExtractSetVariableArgs(set));
}

static void
add_statement(Lineage *lineage, Node *statement)
{
	ListCell *cell;

	switch (nodeTag(statement))
	{
		case T_SelectStmt:
		case T_InsertStmt:
		case T_UpdateStmt:
		case T_DeleteStmt:
		case T_CreateTableAsStmt:
			add_query(lineage, statement);
			break;
		case T_ViewStmt:
			add_created(lineage, ((ViewStmt *) statement)->view);
			add_query(lineage, ((ViewStmt *) statement)->query);
			break;
		case T_CreateStmt:
			add_created(lineage, ((CreateStmt *) statement)->relation);
			break;
		case T_TruncateStmt:
			foreach (cell, ((TruncateStmt *) statement)->relations)
				add_emptied_or_filled(lineage, lfirst(cell));
			break;
		case T_CopyStmt:
			add_copy(lineage, (CopyStmt *) statement);
			break;
		case T_RefreshMatViewStmt:
			add_refresh(lineage, (RefreshMatViewStmt *) statement);
			break;
		case T_VariableSetStmt:
			follow_setting((VariableSetStmt *) statement);
			break;
		case T_CallStmt:
		case T_DoStmt:
		case T_ExecuteStmt:
			cannot_follow(statement);
			break;
		default:
			/* The rest, such as ANALYZE, GRANT and COMMIT, move no data. */
			if (is_merge_statement(statement))
				add_query(lineage, statement);
	}
}

/* A view is a source itself, for a job may make it, and so is all that it reads. */
static void
follow_views(Lineage *lineage)
{
	for (int i = 0; i < list_length(lineage->read); i++)
	{
		Oid relation = list_nth_oid(lineage->read, i);

		CHECK_FOR_INTERRUPTS();
		if (get_rel_relkind(relation) == RELKIND_VIEW)
			(void) add_relations((Node *) definition_of(relation), lineage);
	}
}

static Jsonb *
lineage_json(const Lineage *lineage)
{
	JsonBuilder json = {0};
	ListCell *cell;

	json_open_object(&json, NULL);
	json_open_array(&json, "sources");
	foreach (cell, lineage->read)
		json_add_string(&json, NULL, relation_urn(lineage, lfirst_oid(cell)));
	json_close(&json);
	json_open_array(&json, "destination");
	foreach (cell, lineage->written)
		json_add_string(&json, NULL, lfirst(cell));
	json_close(&json);
	return json_finish(&json);
}

Jsonb *
postgres_plugin(Jsonb *spec)
{
	JsonbValue root = json_root(spec);
	Lineage lineage = {.sql = spec_string(&root, "sql", NULL),
					   .scope = spec_string(&root, "scope", get_database_name(MyDatabaseId)),
					   .temporary = create_queryEnv()};
	ListCell *cell;

	/* The settings that decide whether a text parses must not be the caller's. */
	identity_set("standard_conforming_strings", "on");
	identity_set("datestyle", "ISO, MDY");
	set_search_path(spec_search_path(&root));

	foreach (cell, raw_parser(lineage.sql, RAW_PARSE_DEFAULT))
	{
		CHECK_FOR_INTERRUPTS();
		add_statement(&lineage, lfirst_node(RawStmt, cell)->stmt);
	}
	follow_views(&lineage);
	return lineage_json(&lineage);
}
