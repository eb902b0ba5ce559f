#include "ui/views/compare_view.h"

#include "figure/charts/cards.h"
#include "figure/compare/compare_figure.h"
#include "ui/timeline/compared_pair.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

namespace kvatlas {

CompareView::CompareView(Workspace& workspace) : SceneView(workspace, "Compare"), m_bar(new QWidget(this)) {
    QLabel* pinned = elidedLabel("hint");
    QPushButton* pin = pushButton("", "pinAgain");
    QPushButton* unpin = pushButton("Unpin", "unpin");
    auto* layout = new QHBoxLayout(m_bar);
    layout->setContentsMargins(16, 8, 16, 0);
    layout->addWidget(pinned, 1);
    layout->addWidget(pin);
    layout->addWidget(unpin);
    const auto showPinned = [pinned, pin, unpin, &workspace] {
        const Result* before = workspace.pinned().get();
        pinned->setText(before == nullptr ? QString("Nothing is pinned.")
                                          : toQt(printable("A is pinned: " + before->scenario.modelName + " on " +
                                                           before->plan.engine + ". B is the present layout.")));
        pin->setText(before == nullptr ? "Pin this layout" : "Pin B instead");
        unpin->setVisible(before != nullptr);
    };
    showPinned();
    connect(&workspace, &Workspace::pinnedChanged, this, showPinned);
    connect(&ComparedPair::of(workspace), &ComparedPair::changed, this, &CompareView::redraw);
    connect(pin, &QPushButton::clicked, &workspace, &Workspace::pin);
    connect(unpin, &QPushButton::clicked, &workspace, &Workspace::unpin);
}

Scene CompareView::draw(const Result& /*result*/, double width) {
    const std::shared_ptr<const Result>& before = workspace().pinned();
    if (!before || before == workspace().result()) {
        return noticeFigure(std::string(before ? "Now" : "Pin this layout (Ctrl+D), then") +
                                " edit a flag, switch the engine or open another model or sample, and the difference "
                                "shows here.",
                            width);
    }
    try {
        ComparedPair& pair = ComparedPair::of(workspace());
        const ComparedPair::Sides sides = pair.sides();
        Scene figure = compareFigure(compare(sides.before, sides.after), width);
        if (!pair.isBusy() && pair.failure().isEmpty())
            return figure;
        Scene scene =
            noticeFigure(pair.isBusy() ? "The workload is being replayed on both. Until then, this leaves it out."
                                       : elided(pair.failure().toStdString(), bodyFont, 4000),
                         width);
        scene.append(figure, scene.height() - margin);
        return scene;
    } catch (const InputError& error) {
        return noticeFigure(std::string("These cannot be compared: ") + error.what(), width);
    }
}

Subject CompareView::subjectAt(QPointF point) {
    Subject subject = SceneView::subjectAt(point);
    const std::shared_ptr<const Result> drawn = ComparedPair::of(workspace()).sides().after;
    if (!subject.finding || drawn == workspace().result())
        return subject;
    // A replay adds findings of its own, which the other views do not have.
    const std::vector<Finding>& findings = workspace().result()->review.findings;
    const auto same = std::ranges::find(findings, drawn->review.findings.at(*subject.finding).rule, &Finding::rule);
    return same == findings.end() ? Subject() : Subject{.finding = same - findings.begin()};
}

void CompareView::resizeEvent(QResizeEvent* event) {
    placeBar(*m_bar);
    SceneView::resizeEvent(event);
}

} // namespace kvatlas
