/* The counts that `tensor-conform bench` reports. docs/cuda-ptx.md defines them.
 *
 * A GPU makes one request for a warp's load or store, which touches some 32-byte sectors. Threads
 * here take turns, so a request is put together from the nth time that each lane runs the
 * instruction. */
#include "../../conformance/ports/counters.h"

#include "../cuda_host/launch.h"
#include "runtime.h"

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

using namespace cuda_host;

bool cuda_ptx::is_counting;

namespace
{

constexpr uint64_t SECTOR_BYTES = 32;
constexpr int WIDTHS = 6; /* From 1 byte to 32. */

struct Request {
    unsigned count = 0;
    uint64_t sectors[WARP];

    Request()
    {
    } /* Leaves the sectors unwritten. */
};

/* What one block has done at one instruction. */
struct Site {
    uint64_t block;
    std::vector<uint32_t> runs;                 /* For each thread. */
    std::vector<std::vector<Request>> requests; /* For each warp. */
};

struct Traffic {
    uint64_t requests, sectors, of_width[WIDTHS];
};

/* Modules share the numbers of sites, but a block runs the code of only one. */
std::vector<Site> sites;
Traffic traffic[PTX_ACCESSES];

void start()
{
    for (const ptx_module *module = ptx_modules; module; module = module->next)
        std::fill_n(module->visits, module->blocks, 0);
    std::fill_n(traffic, PTX_ACCESSES, Traffic{});
    cuda_ptx::is_counting = true;
}

const tensor_count *stop()
{
    static std::deque<std::string> names;
    static std::vector<tensor_count> counts;
    const auto add = [](const std::string &name, uint64_t value) {
        counts.push_back({names.emplace_back(name).c_str(), value});
    };
    cuda_ptx::is_counting = false;
    sites.clear();
    names.clear();
    counts.clear();

    uint64_t kinds[PTX_KINDS] = {}, total = 0;
    for (const ptx_module *module = ptx_modules; module; module = module->next)
        for (uint32_t i = 0; i < module->blocks; i++)
            for (int kind = 0; kind < PTX_KINDS; kind++) {
                kinds[kind] += module->visits[i] * module->weights[i][kind];
                total += module->visits[i] * module->weights[i][kind];
            }
    add("instructions", total);
    add("parameter_instructions", kinds[PTX_PARAMETER]);
    add("moves", kinds[PTX_MOVE]);
    add("long_instructions", kinds[PTX_LONG]);
    add("shared_instructions", kinds[PTX_SHARED]);
    add("local_instructions", kinds[PTX_LOCAL]);

    const Traffic *t = traffic;
    for (const std::string access : {"load", "store", "atomic"}) {
        uint64_t accesses = 0, bytes = 0;
        for (int i = 0; i < WIDTHS; i++) {
            accesses += t->of_width[i];
            bytes += t->of_width[i] << i;
            if (t->of_width[i])
                add(access + "s_of_" + std::to_string(8 << i) + "_bits", t->of_width[i]);
        }
        add(access + "s", accesses);
        add(access + "_bytes", bytes);
        add(access + "_requests", t->requests);
        add(access + "_sectors", t->sectors);
        t++;
    }
    add("sector_bytes", SECTOR_BYTES * (traffic[PTX_LOAD].sectors + traffic[PTX_STORE].sectors +
                                        traffic[PTX_ATOMIC].sectors));
    counts.push_back({});
    return counts.data();
}

const tensor_ratio ratios[] = {
    {"instructions_per_byte", "instr/B", "instructions", nullptr},
    {"parameter_instructions_per_byte", "param/B", "parameter_instructions", nullptr},
    {"moves_per_byte", "moves/B", "moves", nullptr},
    {"long_instructions_per_byte", "long/B", "long_instructions", nullptr},
    {"sector_bytes_per_byte", "sectorB/B", "sector_bytes", nullptr},
    {"bytes_per_load", "B/load", "load_bytes", "loads"},
    {"bytes_per_load_sector", "B/ld.sect", "load_bytes", "load_sectors"},
    {"bytes_per_store", "B/store", "store_bytes", "stores"},
    {"bytes_per_store_sector", "B/st.sect", "store_bytes", "store_sectors"},
    {},
};

} // namespace

void cuda_ptx::count_access(uint64_t address, uint32_t bytes, ptx_access access, uint32_t number)
{
    if (number >= sites.size())
        sites.resize(number + 1);
    Site &site = sites[number];
    if (site.block != blocks_started()) {
        site.block = blocks_started();
        site.runs.clear();
        for (auto &requests : site.requests)
            requests.clear();
    }
    const unsigned thread = thread_number();
    if (site.runs.empty()) {
        site.runs.resize(MOST_THREADS);
        site.requests.resize(MOST_THREADS / WARP);
    }

    Traffic &t = traffic[access];
    t.of_width[__builtin_ctz(bytes)]++;
    std::vector<Request> &requests = site.requests[thread / WARP];
    const uint32_t nth = site.runs[thread]++;
    if (nth == requests.size()) {
        requests.emplace_back();
        t.requests++;
    }
    /* An access is aligned to its size, so it lies in one sector. */
    Request &request = requests[nth];
    uint64_t *const end = request.sectors + request.count;
    if (std::find(request.sectors, end, address / SECTOR_BYTES) == end) {
        request.sectors[request.count++] = address / SECTOR_BYTES;
        t.sectors++;
    }
}

const tensor_counters *tensor_counters_entry()
{
    static const tensor_counters table = {start, stop, ratios};
    return &table;
}
