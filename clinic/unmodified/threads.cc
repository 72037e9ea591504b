// Faults of C++'s threads. src/main.rs tells how it is run and marked.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

using namespace std::chrono_literals;

namespace bank {
bool is_sick;

struct Account {
    std::mutex lock;
    long balance = 0;

    void pay(Account &other) {
        std::unique_lock mine(lock);
        std::this_thread::sleep_for(1ms);
        if (!is_sick) mine.unlock();
        std::lock_guard theirs(other.lock); // guilty: accounts deadlock
        other.balance++;
    }
};

std::shared_mutex rates;
std::mutex journal;

void publish() {
    std::unique_lock writing(rates);
    std::this_thread::sleep_for(1ms);
    std::lock_guard entry(journal); // guilty: rates deadlock
}

void audit() {
    std::unique_lock entry(journal);
    std::this_thread::sleep_for(1ms);
    if (!is_sick) entry.unlock();
    std::shared_lock reading(rates); // guilty: rates deadlock
}

void idle() { // healthy: idle
    static std::condition_variable has_work;
    std::unique_lock queue(journal);
    has_work.wait(queue);
}
} // namespace bank

int main(int count, char **words) {
    if (count < 3) return 2;
    std::string name = words[1];
    bank::is_sick = words[2] == std::string("sick");
    bank::Account accounts[2];
    auto work = [&](int index) {
        for (;; std::this_thread::sleep_for(20ms)) {
            if (name == "accounts") accounts[index].pay(accounts[1 - index]);
            else if (name == "rates") index ? bank::publish() : bank::audit();
            else bank::idle();
        }
    };
    std::thread first(work, 0), second(work, 1);
    first.join();
}
