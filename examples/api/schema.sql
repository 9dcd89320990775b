-- The tables of a data-integration API, before it has idempotency keys.
-- The API makes a new ID for each attempt, so a retried create makes a second row.

CREATE TYPE actor_type AS ENUM ('source', 'destination');
CREATE TYPE release_stage AS ENUM ('alpha', 'beta', 'generally_available', 'custom');
CREATE TYPE connection_status AS ENUM ('active', 'inactive', 'deprecated');

CREATE TABLE "user" (
    id uuid PRIMARY KEY,
    name text NOT NULL,
    email text NOT NULL,
    ui_metadata jsonb,
    tombstone boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX user_email_idx ON "user" (lower(email)) WHERE NOT tombstone;

CREATE TABLE organization (
    id uuid PRIMARY KEY,
    name text NOT NULL,
    owner_id uuid REFERENCES "user",
    tombstone boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE workspace (
    id uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organization,
    name text NOT NULL,
    slug text NOT NULL UNIQUE,
    notifications jsonb NOT NULL DEFAULT '[]',
    tombstone boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A kind of source or destination, such as a connector for one service.
CREATE TABLE actor_definition (
    id uuid PRIMARY KEY,
    actor_type actor_type NOT NULL,
    name text NOT NULL,
    image text NOT NULL,
    release_stage release_stage NOT NULL DEFAULT 'custom',
    specification jsonb NOT NULL DEFAULT '{}',
    tombstone boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A configured source or destination.
CREATE TABLE actor (
    id uuid PRIMARY KEY,
    workspace_id uuid NOT NULL REFERENCES workspace,
    actor_definition_id uuid NOT NULL REFERENCES actor_definition,
    actor_type actor_type NOT NULL,
    name text NOT NULL,
    configuration jsonb NOT NULL DEFAULT '{}',
    tombstone boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE connection (
    id uuid PRIMARY KEY,
    source_id uuid NOT NULL REFERENCES actor,
    destination_id uuid NOT NULL REFERENCES actor,
    name text NOT NULL,
    status connection_status NOT NULL DEFAULT 'active',
    streams text[] NOT NULL DEFAULT '{}',
    schedule jsonb,
    created_at timestamptz NOT NULL DEFAULT now()
);
