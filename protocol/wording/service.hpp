#pragma once

// Of the daemon as a service: its configuration, access and notifications.

#include "common/reason.hpp"

namespace gpuwatt::why {

// Requests.
GPUWATT_WORDING(headers_too_large, "a request's headers may take 8 KiB at most");
GPUWATT_WORDING(body_too_large, "a body may take 64 KiB at most");
GPUWATT_WORDING(request_too_slow, "a request must arrive within 10 s");
GPUWATT_WORDING(https_needed, "this port needs https://");
GPUWATT_WORDING(not_http, "this is not HTTP/1.1 ({fault:public}); TLS is on tls_listen alone");
GPUWATT_WORDING(too_many_connections, "too many connections are open: try again shortly");
GPUWATT_WORDING(too_many_streams, "too many streams are open");
GPUWATT_WORDING(too_many_large_responses, "too many large responses wait for slow clients");
GPUWATT_WORDING(metrics_port_only, "this port serves /metrics and /healthz alone");
GPUWATT_WORDING(no_such_route, "there is no {path:public}: /api/v1/openapi.json lists the routes");
GPUWATT_WORDING(method_not_allowed, "{path:public} takes {allowed:public}, not {method:public}");
GPUWATT_WORDING(broken_escape, "{text:public} has a % that two hexadecimal digits do not follow");
GPUWATT_WORDING(parameter_twice, "the parameter {key:public} is given twice");
GPUWATT_WORDING(parameter_unknown, "unknown parameter {key:public}: {advice:public}");
GPUWATT_WORDING(key_wrong, "{key:public}: {fault:public}");
GPUWATT_WORDING(request_wrong, "{fault:public}");
GPUWATT_WORDING(body_empty, "the body is empty: send JSON, such as {example:public}");
GPUWATT_WORDING(body_not_json, "the body is {fault:public}. It should look like {example:public}");
GPUWATT_WORDING(not_an_id, "{text:public} is not an id: those are whole numbers");
GPUWATT_WORDING(request_failed, "the daemon failed on this request; its log has the cause");

// Access.
GPUWATT_WORDING(host_not_allowed,
                "the name {host:public} is not this machine's: use localhost, or add the name to allowed_hosts");
GPUWATT_WORDING(
    token_needed_to_change, "changing things needs the daemon's token, which is in {file}",
    "changing things needs the daemon's token, which is in its token_file (by default /var/lib/gpuwatt/token)");
GPUWATT_WORDING(
    token_needed_to_read, "reading this needs a token, such as the one in {file}",
    "reading this needs a token, such as the one in the daemon's token_file (by default /var/lib/gpuwatt/token)");
GPUWATT_WORDING(token_wrong, "that token is wrong: the daemon's own is in {file}",
                "that token is wrong: the daemon's own is in its token_file (by default /var/lib/gpuwatt/token)");
GPUWATT_WORDING(role_too_low, "that token has the role {role:public}, and this needs {needed:public}");
GPUWATT_WORDING(
    user_not_admin,
    "user {user} may not change things: use sudo, or join the group with `sudo usermod -aG gpuwatt {member}` "
    "and log in again");
GPUWATT_WORDING(token_missing, "the daemon has no token, so changes work over its Unix socket alone: {cause}",
                "the daemon has no token, so changes work over its Unix socket alone");
GPUWATT_WORDING(token_rejected, "token {name} is not accepted: {cause}", "a token is not accepted");
GPUWATT_WORDING(token_shared, "{file} holds the same token as another file");
GPUWATT_WORDING(tls_expiring, "the TLS certificate expires at {end:time}: renew it, and reload");
GPUWATT_WORDING(tls_expired, "the TLS certificate expired at {end:time}: renew it, and reload");

// The configuration.
GPUWATT_WORDING(config_reloaded, "the configuration was reloaded");
GPUWATT_WORDING(config_reloaded_in_part, "the configuration was reloaded; {changes}");
GPUWATT_WORDING(restart_needed, "{key:public} changes at the next restart");
GPUWATT_WORDING(config_rejected, "the configuration stays as it was: {fault}",
                "the configuration has a fault, and stays as it was");
GPUWATT_WORDING(config_left_out, "the daemon runs without a part of its configuration: {fault}",
                "the daemon runs without a part of its configuration, which has a fault");
GPUWATT_WORDING(config_open,
                "other users can read {file}, which holds the private address of a webhook: sudo chmod 600 {path}",
                "the permissions of the configuration need attention");

// Starting and stopping.
GPUWATT_WORDING(daemon_started, "gpuwattd {version:public} started");
GPUWATT_WORDING(daemon_killed, "gpuwattd crashed or was killed, and runs again");
GPUWATT_WORDING(machine_went_down, "the machine went down without stopping gpuwattd, as in a power cut or a freeze");
GPUWATT_WORDING(listen_failed, "{cause}. It is tried again every few seconds",
                "one of the daemon's addresses cannot be opened");
GPUWATT_WORDING(tls_unusable, "the port for TLS stays closed: {cause}",
                "the port for TLS stays closed: its certificate cannot be used");
GPUWATT_WORDING(no_longer_overheating, "is no longer overheating");
GPUWATT_WORDING(found_working_again, "is there and answers again");

// Notifications.
GPUWATT_WORDING(notify_test, "this is a test of gpuwatt's notifications; there is nothing to do");
GPUWATT_WORDING(notify_failing, "notify.{name} does not take messages: {cause}. `gpuwatt notify --test` tries it now",
                "a target of notifications does not take messages");
GPUWATT_WORDING(notify_file_unusable, "notify.{name} gets no messages until its files can be read: {cause}",
                "a target of notifications gets no messages until its files can be read");
GPUWATT_WORDING(notify_revoked,
                "notify.{name} refuses its address for good (HTTP {status}), so its messages wait: make a new webhook, "
                "put its url in the configuration, and reload",
                "a target of notifications refuses its address for good (HTTP {status})");
GPUWATT_WORDING(no_such_target, "the configuration has no [notify.{name}] table: add one with a url, and reload");

}  // namespace gpuwatt::why
