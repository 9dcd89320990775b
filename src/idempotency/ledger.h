/*
 * What the ledgers of requests and of updates share.
 */
#ifndef IDEM_LEDGER_H
#define IDEM_LEDGER_H

#include "common/statement.h"
#include "utils/timestamp.h"

/* As RUN_STATEMENT, for a statement that an index serves. */
#define RUN_ON_LEDGER(statement, ...)                                                              \
	ledger_run(statement, (Parameter[]){__VA_ARGS__}, lengthof(((Parameter[]){__VA_ARGS__})))

extern Rows *ledger_run(Statement *statement, const Parameter *parameters, int count);

extern text *scope_argument(FunctionCallInfo fcinfo, int position);

/* A positive interval with every day as 24 hours, so that no time zone can change its length. */
extern Interval *duration_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Raises ID001 unless the stored fingerprint, in the first row, is NULL or the given one. */
extern void require_same_payload(const Rows *stored, int column, const bytea *fingerprint,
								 const text *key);

#endif
