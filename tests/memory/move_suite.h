#pragma once

#include "memory/device.h"

#include <QObject>
#include <memory>

namespace kvatlas {

/// The part of every device's contract that its queues meet: copies, cache updates and the block pool.
class MoveSuite : public QObject {
    Q_OBJECT

protected:
    std::unique_ptr<Device> m_device;

private slots:
    void copiesRuns_data();
    void copiesRuns();
    void gathersMoreRunsThanItsListsHold();
    void movesAndChecksRuns();
    void catchesRunsThatLandOnEachOther();
    void checksACopyThroughTheViews_data();
    void checksACopyThroughTheViews();
    void copiesTheBlocksThatFit();
    void measuresEveryRunLength();

    void updatesEveryStrideOrder_data();
    void updatesEveryStrideOrder();
    void refusesSlicesThatDoNotFit();
    void movesBeyond32Bits();
    void updatesAnAllocatedMap();
    void noticesAViewThatOverwritesItself();

    void fencesDecideWhatIsStale_data();
    void fencesDecideWhatIsStale();
    void soundFencesHoldAgainstAFreeProducer();
    void savesStatesAndTellsCollisionsFromStaleness();
    void cutsTheRequestToWhatFits();
    void holdsBlocksUntilSent();
    void timesOutOnAnEventThatNeverFires();
    void savesReplicatedHeadsOnce();
};

} // namespace kvatlas
