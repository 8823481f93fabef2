create schema if not exists clawmcp;

-- One row. Whoever changes a document locks it, and raises the revision.
create table clawmcp.state (
    is_only boolean primary key default true check (is_only),
    version integer not null,
    -- A program that knows this version of the schema can still use it.
    oldest_reader integer not null,
    revision bigint not null default 1,
    -- Tells the key from another, and nothing of it.
    key_id text
);
insert into clawmcp.state (version, oldest_reader) values (0, 1);

-- Rules, clients, pins and grants as their files have them; secrets and sign-ins encrypted.
create table clawmcp.documents (
    kind text not null,
    name text not null,
    content text not null,
    summary text not null,
    revision bigint not null,
    primary key (kind, name)
);

-- Who may renew a sign-in. Unlike an advisory lock, a row outlasts a restart of the database.
create table clawmcp.leases (
    name text primary key,
    process bigint not null,
    turn text not null,
    beat bigint not null default 0
);

create table clawmcp.approvals (
    id text primary key,
    process bigint not null,
    content text not null,
    expires_at timestamptz not null,
    allows boolean,
    place text
);

create sequence clawmcp.history_order;
create table clawmcp.history (
    key text primary key,
    written bigint not null unique default nextval('clawmcp.history_order'),
    time timestamptz not null,
    client text not null,
    server text not null,
    tool text not null,
    decision text,
    rule text,
    place text,
    outcome text not null,
    duration_ms bigint not null,
    request_bytes bigint not null,
    response_bytes bigint not null,
    approval text,
    arguments text
);
create index on clawmcp.history (time);
create index on clawmcp.history (client, written);

-- What a session has asked to last, for the replicas that meet it later. It is encrypted.
create table clawmcp.sessions (
    session text not null,
    name text not null,
    content text not null,
    written_at timestamptz not null default now(),
    primary key (session, name)
);
create index on clawmcp.sessions (written_at);

-- Each connected process holds one advisory lock of each kind.
create view clawmcp.processes as
    select (classid::bigint << 32) | objid::bigint as id from pg_locks
    where locktype = 'advisory' and objsubid = 1
        and database = (select oid from pg_database where datname = current_database());
create view clawmcp.readers as
    select objid::bigint as revision from pg_locks
    where locktype = 'advisory' and objsubid = 2 and classid = 1668047201
        and database = (select oid from pg_database where datname = current_database());
