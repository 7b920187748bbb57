// What Kedge's libraries cost with nothing around them: a fixed reply; with a URL, a relay of one GET; or with a
// store, a fixed reply after reading the session whose hash the header `Session` holds.
// With `headers`, a relay sends and answers as many headers as Kedge does on a `token` route, all of them fixed.
//   floor PORT [UPSTREAM_URL [headers] | SQLITE_FILE]
#include <curl/curl.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

// As in ServerLimits.swift.
enum { memory_per_connection = 36 << 10, most_events = 256 };

struct exchange {
    struct MHD_Connection *connection;
    CURL *easy;
    struct curl_slist *headers;
    char body[2048];
    size_t size;
    bool is_answered;
    struct exchange *next_idle;
};

static const char *const sent_headers[] = {
    "x-forwarded-for: 127.0.0.1", "x-forwarded-proto: http", "x-forwarded-host: 127.0.0.1:40000",
    "x-request-id: rAAAAA-100000", "accept:", "content-type:", "expect:", NULL};
static const char *const answered_headers[][2] = {
    {"server", "nginx/1.22.1"}, {"cache-control", "no-store"}, {"x-content-type-options", "nosniff"},
    {"content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"},
    {"x-request-id", "rAAAAA-100000"}, {NULL, NULL}};

static const char *upstream;
static bool has_headers;
// With a token of 512 characters, as in Seed.swift.
static char authorization[535] = "authorization: Bearer ";
static sqlite3_stmt *look_up;
static CURLM *multi;
static int poller;
static bool curl_is_due;
static struct exchange *idle;

static size_t keep(char *bytes, size_t size, size_t count, void *context) {
    struct exchange *exchange = context;
    if (size * count > sizeof exchange->body - exchange->size) return 0;
    memcpy(exchange->body + exchange->size, bytes, size * count);
    exchange->size += size * count;
    return size * count;
}

static int watch(CURL *easy, curl_socket_t socket, int interest, void *pool, void *slot) {
    struct epoll_event event = {.data.fd = socket};
    event.events = (interest & CURL_POLL_IN ? EPOLLIN : 0) | (interest & CURL_POLL_OUT ? EPOLLOUT : 0);
    if (interest == CURL_POLL_REMOVE) {
        epoll_ctl(poller, EPOLL_CTL_DEL, socket, NULL);
    } else if (epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event) != 0) {
        epoll_ctl(poller, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
}

static void relay(struct exchange *exchange) {
    if (exchange->easy == NULL) exchange->easy = curl_easy_init();
    exchange->headers = curl_slist_append(NULL, has_headers ? authorization : "user-agent: floor");
    for (int index = 0; has_headers && sent_headers[index]; index++) {
        exchange->headers = curl_slist_append(exchange->headers, sent_headers[index]);
    }
    curl_easy_setopt(exchange->easy, CURLOPT_URL, upstream);
    curl_easy_setopt(exchange->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(exchange->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(exchange->easy, CURLOPT_HTTPHEADER, exchange->headers);
    curl_easy_setopt(exchange->easy, CURLOPT_WRITEFUNCTION, keep);
    curl_easy_setopt(exchange->easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(exchange->easy, CURLOPT_PRIVATE, exchange);
    curl_multi_add_handle(multi, exchange->easy);
    curl_is_due = true;
    MHD_suspend_connection(exchange->connection);
}

// As in SQLiteDatabase.swift and Columns.swift.
static bool open_store(const char *file) {
    static const char query[] = "SELECT * FROM sessions s JOIN identities i ON i.id = s.identity_id "
                                "JOIN users u ON u.id = i.user_id "
                                "LEFT JOIN grants ON grants.key = s.hash WHERE s.hash = ?";
    sqlite3 *store;
    return sqlite3_open_v2(file, &store, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
           sqlite3_exec(store, "PRAGMA cache_size = -8192", NULL, NULL, NULL) == SQLITE_OK &&
           sqlite3_prepare_v2(store, query, -1, &look_up, NULL) == SQLITE_OK;
}

static bool finds_session(struct MHD_Connection *connection) {
    const char *hash = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "session");
    sqlite3_bind_text(look_up, 1, hash, -1, SQLITE_STATIC);
    bool is_found = sqlite3_step(look_up) == SQLITE_ROW;
    sqlite3_reset(look_up);
    return is_found;
}

static enum MHD_Result handle(void *unused, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *upload, size_t *upload_size, void **slot) {
    struct exchange *exchange = *slot;
    if (exchange == NULL) {
        // An answer from this first call would close the connection.
        exchange = *slot = idle ?: calloc(1, sizeof *exchange);
        idle = exchange->next_idle;
        exchange->connection = connection;
        exchange->is_answered = upstream == NULL;
        exchange->size = upstream == NULL && (look_up == NULL || finds_session(connection)) ? 256 : 0;
        return MHD_YES;
    }
    if (!exchange->is_answered) {
        relay(exchange);
        return MHD_YES;
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer(exchange->size, exchange->body, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "content-type", "application/json");
    for (int index = 0; has_headers && answered_headers[index][0]; index++) {
        MHD_add_response_header(response, answered_headers[index][0], answered_headers[index][1]);
    }
    enum MHD_Result result = MHD_queue_response(connection, exchange->size > 0 ? 200 : 502, response);
    MHD_destroy_response(response);
    exchange->next_idle = idle;
    idle = exchange;
    return result;
}

static void act(curl_socket_t socket) {
    int count;
    curl_multi_socket_action(multi, socket, 0, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &count)) != NULL;) {
        struct exchange *exchange;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange);
        curl_multi_remove_handle(multi, exchange->easy);
        curl_slist_free_all(exchange->headers);
        exchange->is_answered = true;
        MHD_resume_connection(exchange->connection);
    }
}

int main(int count, char **arguments) {
    bool has_store = count > 2 && arguments[2][0] == '/';
    if (has_store && !open_store(arguments[2])) return 1;
    upstream = count > 2 && !has_store ? arguments[2] : NULL;
    has_headers = count > 3;
    memset(strchr(authorization, 0), 'x', 512);
    poller = epoll_create1(0);
    multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 256L);
    struct sockaddr_in address = {AF_INET, htons(atoi(arguments[1])), {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO, 0, NULL, NULL, handle, NULL,
        MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)memory_per_connection,
        MHD_OPTION_END);
    if (daemon == NULL) return 1;
    int clients = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    epoll_ctl(poller, EPOLL_CTL_ADD, clients, &(struct epoll_event){EPOLLIN, {.fd = clients}});

    for (struct epoll_event events[most_events];;) {
        MHD_UNSIGNED_LONG_LONG timeout;
        int ready = epoll_wait(poller, events, most_events, MHD_get_timeout(daemon, &timeout) ? (int)timeout : -1);
        for (int index = 0; index < ready; index++) {
            if (events[index].data.fd != clients) act(events[index].data.fd);
        }
        MHD_run(daemon);
        if (curl_is_due) act(CURL_SOCKET_TIMEOUT);
        curl_is_due = false;
    }
}
