#include "preload/command/supervise.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// The terminal signals the whole foreground group, so the child has those already; but a hang-up goes to the session's
// leader alone.
static bool is_for_child(const siginfo_t *signal, pid_t child)
{
    if (signal->si_code == SI_KERNEL)
        return signal->si_signo == SIGALRM || (signal->si_signo == SIGHUP && getsid(0) == getpid());
    return signal->si_pid != child;
}

static int relay_signals(const sigset_t *signals, pid_t child)
{
    for (;;) {
        siginfo_t signal;
        int status;
        if (sigwaitinfo(signals, &signal) < 0)
            continue;
        if (signal.si_signo != SIGCHLD && is_for_child(&signal, child))
            kill(child, signal.si_signo);
        // As a container's first process we also inherit orphans.
        for (pid_t changed; (changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
            if (changed == child && !WIFSTOPPED(status))
                return status;
            if (changed == child && WSTOPSIG(status) != SIGSTOP)
                raise(SIGSTOP); // job control: the shell waits for us to stop too
        }
    }
}

bool supervise(int *status)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); // were it ignored, there would be no status to wait for
    pid_t parent = getpid(), child = fork();
    if (child != 0) {
        *status = child < 0 ? -1 : relay_signals(&all, child);
        return false;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL); // the one signal that cannot be passed on
    if (getppid() != parent)
        raise(SIGKILL);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return true;
}

void end_like(int status)
{
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0); // our core would overwrite the program's
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    exit(128 + WTERMSIG(status));
}
