// curl_multi_socket_action on epoll.
#include "tests/programs/drive.h"
#include "tests/programs/must.h"

#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

// libcurl names a handle of its own when it closes an idle connection. That one has no URL.
static bool is_internal(CURL *easy)
{
    const char *url = NULL;
    curl_easy_getinfo(easy, CURLINFO_EFFECTIVE_URL, &url);
    return !url || !*url;
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *user, void *assigned)
{
    struct driver *driver = user;
    driver_expect(driver, driver_job(driver, easy) || is_internal(easy), "the socket callback got a strange handle");
    driver_expect(driver, !assigned || assigned == &driver->sockets, "a socket has a strange pointer");
    if (what == CURL_POLL_REMOVE) {
        // libcurl 7.88 itself closes first when the program removes a handle that is still connecting.
        bool excused = driver->removing && !libcurl_is_new();
        driver_expect(driver, !assigned || epoll_ctl(driver->epoll, EPOLL_CTL_DEL, socket, NULL) == 0 || excused,
                      "a socket was closed before it was removed");
        driver->sockets -= assigned != NULL;
        return 0;
    }
    struct epoll_event event = {.data.fd = socket};
    event.events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    driver_expect(driver, epoll_ctl(driver->epoll, assigned ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event) == 0,
                  "a socket could not be watched");
    if (!assigned) {
        driver->sockets++;
        driver_expect(driver, curl_multi_assign(driver->multi, socket, &driver->sockets) == CURLM_OK,
                      "curl_multi_assign does not know a socket");
    }
    return 0;
}

static int on_timer(CURLM *multi, long wait_ms, void *user)
{
    struct driver *driver = user;
    driver_expect(driver, multi == driver->multi, "the timer callback got a strange handle");
    driver->deadline_ms = wait_ms < 0 ? -1 : now_ms() + wait_ms + (wait_ms > 0);
    return 0;
}

void socket_attach(struct driver *driver)
{
    driver->epoll = epoll_create1(EPOLL_CLOEXEC);
    MUST(driver->epoll >= 0);
    driver->deadline_ms = -1;
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
}

void socket_detach(struct driver *driver)
{
    close(driver->epoll);
    driver->sockets = 0;
}

curl_socket_t socket_wait(struct driver *driver, int most_ms, int *events)
{
    bool timed = driver->deadline_ms >= 0;
    long wait_ms = timed ? MIN(MAX(driver->deadline_ms - now_ms(), 0), most_ms) : most_ms;
    struct epoll_event event;
    *events = 0;
    if (!timed || driver->deadline_ms > now_ms()) {
        if (epoll_wait(driver->epoll, &event, 1, (int)wait_ms) == 1) {
            *events = (event.events & EPOLLIN ? CURL_CSELECT_IN : 0) |
                      (event.events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                      (event.events & EPOLLERR ? CURL_CSELECT_ERR : 0);
            return event.data.fd;
        }
    }
    if (driver->deadline_ms <= now_ms())
        driver->deadline_ms = -1;
    return CURL_SOCKET_TIMEOUT;
}
