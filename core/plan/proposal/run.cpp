#include "plan/proposal/run.h"

#include "base/text.h"
#include "memory/resource.h"
#include "plan/proposal/views.h"

#include <fmt/core.h>
#include <numeric>
#include <set>

namespace kvatlas::proposal {
namespace {

using pytorch::NamedSteps;

constexpr std::size_t mostTensors = 20'000;

/// K and V may come apart or together.
Role familyOf(Role role) {
    return role == Role::Key || role == Role::Value ? Role::KeyValue : role;
}

Bytes valuesPerBlock(const View& view) {
    return view.bytesPerBlock() - view.paddingPerBlock();
}

class Runner {
public:
    Runner(const Program& program, const Vocabulary& vocabulary)
        : m_program(program), m_vocabulary(vocabulary), m_layout(vocabulary.layout()) {}

    Run run() && {
        m_run.lines = m_program.lines;
        m_run.performed = performAll(m_program.steps, m_vocabulary.whole());
        addTablesBefore({m_layout.pool.tensors.size()});
        requireWholeLayers();
        settlePlannedTensors();
        // The engine's order, so that an unchanged copy numbers its views alike.
        std::ranges::stable_sort(m_views, {}, &Bound::order);
        for (ViewId id; id.index < m_views.size(); ++id.index) {
            const Bound& bound = m_views[id.index];
            m_run.steps.emplace_back(bound.step);
            m_run.lines[bound.statement].views.push_back(id);
            for (std::optional<std::size_t> made = bound.step.source.index; made; made = m_made[*made].slicedFrom)
                m_run.lines[m_made[*made].statement].views.push_back(id);
        }
        return std::move(m_run);
    }

private:
    /// Its place in m_made is its TensorId.
    struct Made {
        Bytes size;
        Bytes alignment{1}; ///< What its start is known to be a multiple of.
        std::size_t statement = 0;
        std::size_t step = 0;
        std::optional<std::size_t> slicedFrom;
        std::optional<PlannedTensorId> planned; ///< For a buffer in a loop over the planned tensors.
        std::optional<IdSpace> space;           ///< That of a view in it.
        bool isTemporary = false;
    };

    struct Bound {
        ViewStep step;
        std::size_t order = 0;
        std::size_t statement = 0;
    };

    [[nodiscard]] std::size_t lineOf(const Statement& step) const { return m_program.lines[step.index].first; }

    [[nodiscard]] Bytes bytesOf(const Statement& step, std::string_view key, const Scope& scope) const {
        const Phrase* phrase = step.phrase(key);
        if (phrase == nullptr)
            return Bytes();
        const Bytes bytes(atLine(phrase->line, [&] { return m_vocabulary.countOf(phrase->text, scope); }));
        if (bytes.isZero() && key != "offset")
            throw ProposalError(phrase->line, fmt::format("\"{}\" is 0: `{}`", key, phrase->text));
        return bytes;
    }

    [[nodiscard]] bool applies(const Statement& step, const Scope& scope) const {
        const Phrase* where = step.phrase("where");
        return where == nullptr ||
               atLine(where->line, [&] { return m_vocabulary.valueOf(where->text, scope).isTrue(); });
    }

    [[nodiscard]] TensorId tensorNamed(const Phrase& name) const {
        const auto found = m_names.find(name.text);
        if (found == m_names.end())
            throw ProposalError(name.line, fmt::format("no step before this one makes \"{}\"", name.text));
        return found->second;
    }

    std::vector<NamedSteps> performAll(const std::vector<Statement>& steps, const Scope& scope) {
        std::vector<NamedSteps> all;
        for (const Statement& step : steps) {
            NamedSteps done{step.name};
            if (const auto of = step.keys.find("of"); of != step.keys.end())
                std::ranges::transform(of->second, std::back_inserter(done.sources), &Phrase::text);
            atLine(lineOf(step), [&] { perform(step, scope, done); });
            if (!done.steps.empty() || !done.turns.empty())
                all.push_back(std::move(done));
        }
        return all;
    }

    void perform(const Statement& step, const Scope& scope, NamedSteps& done) {
        if (step.verb == Verb::For) {
            for (const Scope& turn : m_vocabulary.turns(scope, fromName<Loop>(step.name).value())) {
                if (turn.planned)
                    addTablesBefore(*turn.planned);
                if (applies(step, turn))
                    done.turns.push_back(performAll(step.body, turn));
            }
        } else if (step.verb == Verb::View) {
            const Role role = fromName<Role>(step.name).value();
            for (const Part* part : scope.parts) {
                const Scope one{.parts = {part}, .planned = scope.planned, .viewed = part};
                if (part->view.role == role && applies(step, one))
                    bind(step, one, done);
            }
        } else if (applies(step, scope)) {
            done.steps.push_back(make(step, scope));
        }
    }

    Step make(const Statement& step, const Scope& scope) {
        if (m_made.size() == mostTensors)
            throw InputError(fmt::format("the steps make more than the limit of {} tensors", grouped(mostTensors)));
        const TensorId id{m_made.size()};
        Made made{.statement = step.index,
                  .step = m_run.steps.size(),
                  .planned = scope.planned,
                  .isTemporary = step.isTemporary};
        const std::string purpose = fmt::format("\"{}\" of line {}", step.name, lineOf(step));
        if (step.verb == Verb::Allocate) {
            made.size = bytesOf(step, "size", scope);
            m_run.steps.emplace_back(AllocateStep{id, made.size, {}, purpose});
        } else if (step.verb == Verb::Reserve) {
            m_run.steps.emplace_back(ReserveStep{id, Bytes(), segmentsOf(step, scope, made.size), {}, purpose});
            std::get<ReserveStep>(m_run.steps.back()).size = made.size;
            made.alignment = devicePage;
        } else if (step.verb == Verb::Concatenate) {
            std::vector<TensorId> parts;
            for (const Phrase& name : step.keys.at("of")) {
                parts.push_back(tensorNamed(name));
                made.size += m_made[parts.back().index].size;
                if (std::holds_alternative<ReserveStep>(m_run.steps[bufferOf(parts.back()).step]))
                    throw ProposalError(name.line, "a reservation has gaps with no memory, so it cannot be copied");
            }
            m_run.steps.emplace_back(ConcatenateStep{id, std::move(parts), {}, purpose});
        } else {
            m_run.steps.emplace_back(slice(step, scope, id, made));
        }
        const Step performed = m_run.steps.back();
        m_made.push_back(made);
        const auto [name, isNew] = m_names.try_emplace(step.name, id);
        if (const Made& former = m_made[name->second.index]; !isNew && former.isTemporary && !former.space)
            m_run.steps.emplace_back(ReleaseStep{name->second});
        name->second = id;
        return performed;
    }

    std::vector<ByteRange> segmentsOf(const Statement& step, Scope scope, Bytes& size) const {
        std::vector<ByteRange> segments;
        for (const std::size_t count = m_vocabulary.segmentCount(scope); scope.segment < count; ++scope.segment) {
            segments.push_back({size, size + bytesOf(step, "commit", scope)});
            size += bytesOf(step, "size", scope);
            if (segments.back().end > size)
                throw InputError("a segment commits more than it reserves");
        }
        size = size.roundedUpTo(devicePage);
        return segments;
    }

    SliceStep slice(const Statement& step, const Scope& scope, TensorId id, Made& made) const {
        const SliceStep sliced{id, tensorNamed(*step.phrase("of")), bytesOf(step, "offset", scope),
                               bytesOf(step, "size", scope), std::max(bytesOf(step, "to", scope), Bytes(1))};
        const Made& source = m_made[sliced.source.index];
        const Bytes known(std::gcd(source.alignment.count(), sliced.offset.count()));
        const Bytes skipped = sliced.alignment - Bytes(std::gcd(known.count(), sliced.alignment.count()));
        if (const Bytes lacking = (sliced.offset + skipped + sliced.size).beyond(source.size); !lacking.isZero()) {
            throw InputError(
                skipped.isZero()
                    ? fmt::format("this ends {} past the end of \"{}\"", toText(lacking), step.phrase("of")->text)
                    : fmt::format("aligning may skip up to {}, so \"{}\" needs {} more", toText(sliced.alignment),
                                  step.phrase("of")->text, toText(lacking.roundedUpTo(sliced.alignment))));
        }
        made.size = sliced.size;
        made.alignment = skipped.isZero() ? known : sliced.alignment;
        made.slicedFrom = sliced.source.index;
        return sliced;
    }

    Made& bufferOf(TensorId id) {
        Made* made = &m_made[id.index];
        while (made->slicedFrom)
            made = &m_made[*made->slicedFrom];
        return *made;
    }

    void bind(const Statement& step, const Scope& scope, NamedSteps& done) {
        const Part& part = *scope.viewed;
        ViewStep bound{tensorNamed(*step.phrase("of")), viewOf(step, scope, m_vocabulary), step.fromStorage};
        if (const auto [earlier, isNew] = m_viewedAt.try_emplace(&part, lineOf(step)); !isNew) {
            throw InputError(fmt::format("layer {} has its {} view from line {} already", part.view.layer, step.name,
                                         earlier->second));
        }
        if (bound.view.span().end >= Bytes(Count{1} << 60U))
            throw SizeOverflow();
        m_given[{part.layer, familyOf(part.view.role)}] += valuesPerBlock(bound.view);
        m_made[bound.source.index].space = bufferOf(bound.source).space =
            m_layout.pool.groups[part.view.group.index].space;
        done.steps.emplace_back(bound);
        m_views.push_back({bound, part.order, step.index});
        bound.view.borrowedFrom = part.view.layer;
        for (const auto& [order, layer] : part.borrowers) {
            bound.view.layer = layer;
            done.steps.emplace_back(bound);
            m_views.push_back({bound, order, step.index});
        }
    }

    /// A proposal cannot win by holding less than the model needs.
    void requireWholeLayers() {
        std::map<std::pair<std::size_t, Role>, Bytes> needed;
        for (const Part& part : m_layout.parts)
            needed[{part.layer, familyOf(part.view.role)}] += part.isDerived ? Bytes() : valuesPerBlock(part.view);
        for (const Part& part : m_layout.parts) {
            const std::pair key(part.layer, familyOf(part.view.role));
            if (part.isDerived || m_given[key] >= needed[key])
                continue;
            std::size_t line = m_program.stepsLine;
            std::vector<std::string> lacking;
            for (const std::size_t index : m_layout.layers[part.layer].parts) {
                const Part& other = m_layout.parts[index];
                if (familyOf(other.view.role) != key.second)
                    continue;
                if (m_viewedAt.contains(&other))
                    line = m_viewedAt.at(&other);
                else if (!other.isDerived)
                    lacking.emplace_back(nameOf(other.view.role));
            }
            if (!lacking.empty()) {
                throw ProposalError(
                    line, fmt::format("layer {} needs a view of {}", part.view.layer, joined(lacking, " and of ")));
            }
            throw ProposalError(line,
                                fmt::format("layer {} keeps {} in each block, but its views hold only {}",
                                            part.view.layer, toExactText(needed[key]), toExactText(m_given[key])));
        }
    }

    void addTablesBefore(PlannedTensorId end) {
        for (; m_nextTable < m_layout.tensors.size() && m_layout.tensors[m_nextTable].planned < end; ++m_nextTable) {
            const MadeTensor& made = m_layout.tensors[m_nextTable];
            if (!m_layout.pool.tensors[made.planned.index].table)
                continue;
            AllocateStep step = std::get<AllocateStep>(made.step);
            step.result = {m_made.size()};
            m_made.push_back({.size = step.size, .step = m_run.steps.size(), .planned = made.planned});
            m_run.steps.emplace_back(step);
            m_run.steps.emplace_back(KeepStep{step.result});
        }
    }

    /// A buffer made outside a loop over the planned tensors counts toward all of them that no such loop served, as one
    /// for each id space. So bytes beyond one copy are duplicates there too.
    void settlePlannedTensors() {
        const std::vector<PlannedTensor>& planned = m_layout.pool.tensors;
        std::set<PlannedTensorId> served;
        for (const Made& made : m_made) {
            if (made.planned && !made.slicedFrom)
                served.insert(*made.planned);
        }
        m_run.pool = m_layout.pool;
        m_run.pool.tensors.clear();
        std::map<std::pair<bool, std::size_t>, PlannedTensorId> renumbered;
        const auto tensorFor = [&](std::optional<PlannedTensorId> own, IdSpace space) {
            const auto [entry, isNew] = renumbered.try_emplace({own.has_value(), own ? own->index : space.index},
                                                               PlannedTensorId{renumbered.size()});
            if (isNew)
                m_run.pool.tensors.push_back(own ? planned[own->index] : PlannedTensor());
            return entry->second;
        };
        std::vector<IdSpace> spaces(planned.size());
        for (const Part& part : m_layout.parts)
            spaces[part.planned.index] = m_layout.pool.groups[part.view.group.index].space;
        for (PlannedTensorId id; id.index < planned.size(); ++id.index) {
            const PlannedTensorId now =
                tensorFor(served.contains(id) ? std::optional(id) : std::nullopt, spaces[id.index]);
            if (served.contains(id))
                continue;
            PlannedTensor& whole = m_run.pool.tensors[now.index];
            whole.size += planned[id.index].size;
            std::set<int> layers(whole.sharedBy.begin(), whole.sharedBy.end());
            layers.insert(planned[id.index].sharedBy.begin(), planned[id.index].sharedBy.end());
            whole.sharedBy.assign(layers.begin(), layers.end());
        }
        for (const Made& made : m_made) {
            const auto assign = [&](auto& step) {
                if constexpr (requires { step.planned; })
                    step.planned = tensorFor(made.planned, made.space.value_or(mainSpace));
            };
            std::visit(assign, m_run.steps[made.step]);
        }
    }

    const Program& m_program;
    const Vocabulary& m_vocabulary;
    const EngineLayout& m_layout;
    Run m_run;
    std::vector<Made> m_made;
    std::map<std::string, TensorId> m_names;
    std::vector<Bound> m_views;
    std::map<const Part*, std::size_t> m_viewedAt;
    std::map<std::pair<std::size_t, Role>, Bytes> m_given;
    std::size_t m_nextTable = 0;
};

} // namespace

Run runProgram(const Program& program, const Vocabulary& vocabulary) {
    return Runner(program, vocabulary).run();
}

} // namespace kvatlas::proposal
