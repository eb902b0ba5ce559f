#include "map/regions.h"
#include "support/maps.h"
#include "support/printing.h"

#include <algorithm>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

View flashAttentionView(const std::vector<std::size_t>& order, Count heads = 8) {
    const std::vector<Axis> axes = {{AxisKind::KeyValue, 2},
                                    {AxisKind::Block, 100},
                                    {AxisKind::Token, 16},
                                    {AxisKind::Head, heads},
                                    {AxisKind::Element, 128}};
    return {.axes = packAxes(axes, DType::BFloat16, order)};
}

std::vector<Count> elementStrides(const View& view) {
    std::vector<Count> strides(view.axes.size());
    std::ranges::transform(view.axes, strides.begin(),
                           [&](const Axis& axis) { return axis.stride / sizeOf(view.dtype); });
    return strides;
}

} // namespace

class TestMap : public QObject {
    Q_OBJECT
private slots:
    void layoutsDifferInStridesAlone() {
        const View nhd = flashAttentionView({});
        const View hnd = flashAttentionView({0, 1, 3, 2, 4});
        QCOMPARE(elementStrides(nhd), (std::vector<Count>{1638400, 16384, 1024, 128, 1}));
        QCOMPARE(elementStrides(hnd), (std::vector<Count>{1638400, 16384, 128, 2048, 1}));
        QCOMPARE(layoutName(nhd), "NHD");
        QCOMPARE(layoutName(hnd), "HND");
        QCOMPARE(layoutName(flashAttentionView({0, 1, 3, 2, 4}, 1)), std::nullopt);
        QVERIFY_THROWS_EXCEPTION(InputError, flashAttentionView({0, 1, 2, 2, 4}));
    }

    void everyOrderIsRecoveredFromStrides() {
        std::vector<std::size_t> order = {0, 1, 2, 3, 4};
        do {
            QCOMPARE(strideOrder(flashAttentionView(order)), order);
            std::vector<std::size_t> withoutHead = order;
            std::erase(withoutHead, 3);
            QCOMPARE(strideOrder(flashAttentionView(order, 1)), withoutHead);

            const View view = flashAttentionView(order);
            const std::vector<Count> element = {1, 57, 9, 3, 100};
            Bytes offset(1);
            for (std::size_t axis = 0; axis < element.size(); ++axis)
                offset += view.axes[axis].stride * element[axis];
            QCOMPARE(elementAt(view, offset), element);
            QCOMPARE(footprintOf(view).run * footprintOf(view).runCount(), KiB * 64);
        } while (std::next_permutation(order.begin(), order.end()));
    }

    void aPlanarBlockIsTwoRuns() {
        const Footprint footprint = footprintOf(flashAttentionView({}));
        QCOMPARE(footprint.runCount(), 2U);
        QCOMPARE(footprint.runAt(3, 1), (ByteRange{KiB * 32 * 103, KiB * 32 * 104}));
    }

    void paddingBetweenBlocksHoldsNoElement() {
        const View view = runView(0, Role::Conv, 0, 10, 4, 100, 30);
        QCOMPARE(elementAt(view, Bytes(239)), (std::vector<Count>{2, 29}));
        QCOMPARE(elementAt(view, Bytes(240)), std::nullopt);
    }

    void planesAreRegionsAndInterleavedViewsShareOne() {
        Sketch sketch({attentionGroup({0}, 65536), stateGroup({1}, 65536)}, 100, 2);
        sketch.views = {flashAttentionView({}), inBuffer(1, runView(1, Role::Conv, 1, 0, 100, 65536, 500)),
                        inBuffer(1, runView(1, Role::Ssm, 1, 500, 100, 65536, 6000))};
        const std::vector<Region> regions = transferRegions(sketch.build());
        QCOMPARE(regions.size(), 3U);
        QCOMPARE(regions[1].bytes, (ByteRange{KiB * 3200, KiB * 6400}));
        QCOMPARE(regions[2].views.size(), 2U);
    }

    void theBuilderRefusesWhatIsNoMap() {
        const auto buildWith = [](const auto& change) {
            Sketch sketch({attentionGroup({0}, 100)}, 4);
            sketch.views = {runView(0, Role::Key, 0, 0, 4, 100, 100)};
            change(sketch);
            return sketch.build();
        };
        QCOMPARE(buildWith([](Sketch&) {}).allocatedBytes(), Bytes(400));
        QVERIFY_THROWS_EXCEPTION(InputError, buildWith([](Sketch& map) { map.views[0].buffer = {1}; }));
        QVERIFY_THROWS_EXCEPTION(InputError, buildWith([](Sketch& map) { map.views[0].group = {1}; }));
        QVERIFY_THROWS_EXCEPTION(InputError, buildWith([](Sketch& map) { map.views[0].axes.clear(); }));
        QVERIFY_THROWS_EXCEPTION(InputError, buildWith([](Sketch& map) { map.views[0].axes[0].count = UINT64_MAX; }));
        QVERIFY_THROWS_EXCEPTION(InputError, buildWith([](Sketch& map) { map.buffers[0].slack = {{Bytes(), KiB}}; }));
    }
};

QTEST_APPLESS_MAIN(TestMap)
#include "tst_map.moc"
