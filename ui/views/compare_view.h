#pragma once

#include "ui/views/scene_view.h"

namespace kvatlas {

/// The pinned result as A against the present one as B.
class CompareView : public SceneView {
    Q_OBJECT

public:
    explicit CompareView(Workspace& workspace);

protected:
    Scene draw(const Result& result, double width) override;
    Subject subjectAt(QPointF point) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    QWidget* m_bar;
};

} // namespace kvatlas
