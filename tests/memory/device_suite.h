#pragma once

#include "memory/device.h"

#include <QObject>
#include <memory>

namespace kvatlas {

/// The contract of every device and its memory. A subclass opens one in initTestCase.
class DeviceSuite : public QObject {
    Q_OBJECT

protected:
    std::unique_ptr<Device> m_device;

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
