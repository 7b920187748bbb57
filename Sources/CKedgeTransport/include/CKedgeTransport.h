// What Swift cannot reach by itself: variadic functions, macros, thread-local storage and signal handlers.
#pragma once

#include <curl/curl.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

// system.c

void kedge_release_free_memory(void);
void *kedge_thread_context(void);
void kedge_set_thread_context(void *context);
/// The new socket is non-blocking and close-on-exec.
int kedge_accept(int listener, struct sockaddr_storage *peer, socklen_t *length);
/// Makes `target` another name for `source`, close-on-exec.
int kedge_replace_descriptor(int target, int source);
/// Creates a file of mode 0600 after a mkstemp pattern, and unlinks it.
int kedge_open_unlinked(char *pattern);
/// Catches SIGTERM, SIGINT and SIGHUP. Each then arrives as one byte on the descriptor returned. Call it once.
int kedge_catch_signals(void);
/// Returns the answer's length, or -1. A null `nameserver` means those of resolv.conf.
int kedge_query_txt(const char *name, const struct sockaddr_in *nameserver, int seconds, int attempts,
                    unsigned char *answer, int capacity);

// microhttpd.c

struct MHD_Daemon *kedge_mhd_start(void *context, size_t memory_per_connection,
                                   MHD_NotifyConnectionCallback on_connection,
                                   void *(*on_target)(void *, const char *, struct MHD_Connection *),
                                   MHD_AccessHandlerCallback on_request, MHD_RequestCompletedCallback on_completed);
int kedge_mhd_epoll(struct MHD_Daemon *daemon);
void *kedge_mhd_socket_context(struct MHD_Connection *connection);
/// Keeps libmicrohttpd from parsing the query. 0.9.75 never answers one with more fields than it has memory for.
void kedge_mhd_drop_query(const char *target);
/// Keeps libmicrohttpd from copying and parsing the cookies, in memory that the answer's head needs. It looks only at
/// the first Cookie field, so this adds an empty one. Call it before the fields are read.
void kedge_mhd_skip_cookies(struct MHD_Connection *connection);
/// The size of the request's head as it was sent.
size_t kedge_mhd_head_size(struct MHD_Connection *connection);
void kedge_mhd_set_timeout(struct MHD_Connection *connection, unsigned seconds);
/// Ends a response of unknown length by closing, without chunks.
void kedge_mhd_forbid_chunks(struct MHD_Response *response);
// How Swift imports these depends on the library's version, or fails.
static const enum MHD_Result kedge_mhd_yes = MHD_YES;
static const enum MHD_Result kedge_mhd_no = MHD_NO;
static const enum MHD_ConnectionNotificationCode kedge_mhd_started = MHD_CONNECTION_NOTIFY_STARTED;
static const enum MHD_RequestTerminationCode kedge_mhd_completed = MHD_REQUEST_TERMINATED_COMPLETED_OK;
static const enum MHD_ValueKind kedge_mhd_headers = MHD_HEADER_KIND;
static const enum MHD_ResponseMemoryMode kedge_mhd_copy = MHD_RESPMEM_MUST_COPY;
static const uint64_t kedge_mhd_size_unknown = MHD_SIZE_UNKNOWN;
static const ssize_t kedge_mhd_end_of_stream = MHD_CONTENT_READER_END_OF_STREAM;
static const ssize_t kedge_mhd_end_with_error = MHD_CONTENT_READER_END_WITH_ERROR;

// curl.c

CURLcode kedge_curl_set_number(CURL *easy, CURLoption option, long value);
CURLcode kedge_curl_set_size(CURL *easy, CURLoption option, curl_off_t value);
CURLcode kedge_curl_set_text(CURL *easy, CURLoption option, const char *value);
CURLcode kedge_curl_set_pointer(CURL *easy, CURLoption option, const void *value);
long kedge_curl_get_number(CURL *easy, CURLINFO info);
const char *kedge_curl_get_text(CURL *easy, CURLINFO info);
curl_socket_t kedge_curl_get_socket(CURL *easy);
/// A share handle that holds connections and nothing else.
CURLSH *kedge_curl_connection_cache(void);
CURLcode kedge_curl_set_callbacks(CURL *easy, void *context, curl_opensocket_callback on_open,
                                  curl_prereq_callback on_connected, curl_read_callback on_read,
                                  curl_write_callback on_header, curl_write_callback on_body);
CURLM *kedge_curl_multi(void *context, long idle_connections, curl_socket_callback on_socket,
                        curl_multi_timer_callback on_timer);
