#pragma once

#include "memory/move_suite.h"

namespace kvatlas {

/// The contract of every device and its memory. A subclass opens one in initTestCase.
class DeviceSuite : public MoveSuite {
    Q_OBJECT

private slots:
    void resourceContract_data();
    void resourceContract();
    void mapsAndUnmapsPieces();
    void zeroesAndCopies();
    void takesWhatItPredicts_data();
    void takesWhatItPredicts();
    void alignsAsPyTorchDoes_data();
    void alignsAsPyTorchDoes();
    void allocatesNothing();
    void refusesWhatCannotFit();
    void freesEverythingWhenCancelled_data();
    void freesEverythingWhenCancelled();
    void verifiesCleanLayouts();
    void findsTheCorruptionOfHalves();
    void findsOneByteAmongManyIds();
    void findsExactlyTheLivePairs();
    void ordersTheBlocksOfOneView();
    void noticesDamageFromOutside();
    void staysInsideItsBuffer();
};

} // namespace kvatlas
