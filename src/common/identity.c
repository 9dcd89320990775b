/*
 * Switches role the way the server's maintenance commands do: as a restricted
 * operation, in which SET ROLE and anything else that outlasts it is refused.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "common/identity.h"

Identity
identity_assume(Oid role, const char *search_path)
{
	Identity previous;

	GetUserIdAndSecContext(&previous.user, &previous.security_context);
	SetUserIdAndSecContext(role, previous.security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	previous.settings_level = NewGUCNestLevel();
	identity_set("search_path", search_path);
	return previous;
}

void
identity_set(const char *setting, const char *value)
{
	(void) set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

void
identity_restore(Identity previous)
{
	AtEOXact_GUC(false, previous.settings_level);
	SetUserIdAndSecContext(previous.user, previous.security_context);
}
