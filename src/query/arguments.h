/*
 * The arguments that the functions on the job graph have in common.
 */
#ifndef IDEM_QUERY_ARGUMENTS_H
#define IDEM_QUERY_ARGUMENTS_H

#include "fmgr.h"

#include "query/selection.h"

/* These two check for the read access, and use the calling query's snapshot. */
extern JobGraph *readable_graph(void);
extern Selection *readable_selection(FunctionCallInfo fcinfo, bool has_exclude);

/* The node that an argument, which is not null, names. */
extern int32 job_argument(FunctionCallInfo fcinfo, int position, JobGraph *graph);

typedef struct NamespaceFilter
{
	const int32 *namespace_of; /* NULL if every job passes */
	Bitmapset *wanted;
} NamespaceFilter;

extern NamespaceFilter namespaces_argument(FunctionCallInfo fcinfo, int position, JobGraph *graph);

static inline bool
is_in_namespaces(const NamespaceFilter *filter, int32 node)
{
	return filter->namespace_of == NULL ||
		   bms_is_member(filter->namespace_of[node], filter->wanted);
}

#endif
