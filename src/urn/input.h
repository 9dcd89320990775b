/*
 * Reading a urn from text, and saying why that failed.
 */
#ifndef IDEM_URN_INPUT_H
#define IDEM_URN_INPUT_H

#include "nodes/nodes.h"

#include "urn/grammar.h"
#include "urn/urn.h"

/* Raises for a bad value, unless escontext takes the error: then returns NULL. */
extern Urn *urn_read(const char *input, int length, UrnForm form, UrnProfile profile,
					 Node *escontext);

/* The cause and its position, as a clause without a full stop. */
extern char *urn_describe_fault(const UrnFault *fault, const char *input, int length);

/* As much of the input as a message can quote: binary input may hold any bytes. */
extern char *urn_printable(const char *input, int length);

#endif
