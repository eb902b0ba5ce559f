#include "ui/views/compare_bar.h"

#include "base/text.h"
#include "pipeline/compare/lineup.h"
#include "pipeline/cure/remedy.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/faults.h"
#include "ui/views/compared_pair.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QComboBox>
#include <QInputDialog>
#include <QLabel>
#include <QMenu>
#include <QPushButton>
#include <QToolButton>
#include <fmt/core.h>

namespace kvatlas {
namespace {

QComboBox* sidePicker(const char* name, const QString& purpose) {
    auto* picker = new QComboBox;
    picker->setObjectName(name);
    picker->setAccessibleName(purpose);
    picker->setToolTip(purpose);
    picker->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    picker->setMinimumContentsLength(5);
    picker->setMaximumWidth(240);
    return picker;
}

QToolButton* modeSegment(const QString& text, const char* name, const char* place) {
    auto* button = new QToolButton;
    button->setText(text);
    button->setObjectName(name);
    button->setProperty("segment", place);
    button->setCheckable(true);
    button->setMinimumWidth(56);
    button->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Preferred);
    return button;
}

} // namespace

CompareBar::CompareBar(Workspace& workspace, QWidget* parent)
    : QWidget(parent),
      m_workspace(workspace),
      m_maps(modeSegment("Maps", "showMaps", "first")),
      m_table(modeSegment("Table", "showTable", "last")),
      m_before(sidePicker("baseline", "The baseline")),
      m_arrow(plainLabel("→", "hint")),
      m_after(sidePicker("compared", "The layout that is set against the baseline")),
      m_cure(pushButton("Compare with the cure", "addCure", true)),
      m_pin(pushButton("Pin", "pinAgain")),
      m_edit(pushButton("Edit ▾", "editPins")) {
    auto* modes = new QButtonGroup(this);
    modes->addButton(m_maps);
    modes->addButton(m_table);
    m_maps->setChecked(true);
    connect(m_table, &QToolButton::toggled, this, &CompareBar::changed);

    m_pin->setToolTip("Keep the present layout, as the baseline");
    QPushButton* others = pushButton("Add ▾", "addOthers");
    others->setToolTip("Which card, release or engine holds the most?");
    others->setMenu(new QMenu(others));
    for (const Varied varied : {Varied::Cards, Varied::Releases, Varied::Engines}) {
        others->menu()
            ->addAction("Other " + toQt(nameOf(varied)), this, [this, varied] { fill(varied); })
            ->setObjectName(toQt(nameOf(varied)));
    }
    m_edit->setMenu(new QMenu(m_edit));
    connect(m_edit->menu(), &QMenu::aboutToShow, this, [this] { fillEditMenu(*m_edit->menu()); });
    connect(&workspace, &Workspace::resultChanged, m_edit->menu(), &QMenu::close);

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(16, 4, 16, 4);
    layout->setSpacing(4);
    auto* segments = new QHBoxLayout;
    segments->setSpacing(0);
    segments->addWidget(m_maps);
    segments->addWidget(m_table);
    layout->addLayout(segments);
    layout->addWidget(m_cure);
    layout->addWidget(m_before, 4);
    layout->addWidget(m_arrow);
    layout->addWidget(m_after, 4);
    layout->addStretch(1);
    for (QPushButton* button : {m_pin, others, m_edit})
        layout->addWidget(button);

    const auto layoutAt = [this](int index) {
        return ComparedPair::of(m_workspace).layouts().at(static_cast<std::size_t>(index)).result;
    };
    connect(m_before, &QComboBox::activated, this, [this, layoutAt](int index) { setBaseline(layoutAt(index)); });
    connect(m_after, &QComboBox::activated, this, [this, layoutAt](int index) { pick(layoutAt(index)); });
    connect(m_cure, &QPushButton::clicked, this, &CompareBar::addCure);
    connect(m_pin, &QPushButton::clicked, &workspace, &Workspace::pin);
    connect(&ComparedPair::of(workspace), &ComparedPair::changed, this, &CompareBar::refresh);
    // Rows for a layout that has since been edited would answer another question.
    connect(&workspace, &Workspace::resultChanged, this, [this] {
        m_filling.cancel();
        setNotice("");
    });
    connect(&workspace, &Workspace::lineupOpened, this, [this] { showTable(true); });
    connect(&m_filling, &Job::ended, this, [this](const QString& failure) {
        if (!failure.isEmpty())
            setNotice("Nothing was added: " + failure.toStdString());
    });
    refresh();
}

bool CompareBar::showsTable() const {
    return m_table->isChecked();
}

void CompareBar::showTable(bool isTable) {
    (isTable ? m_table : m_maps)->setChecked(true);
}

void CompareBar::setNotice(std::string text) {
    m_notice = std::move(text);
    emit changed();
}

void CompareBar::refresh() {
    ComparedPair& pair = ComparedPair::of(m_workspace);
    const Pins& pins = m_workspace.pins();
    const std::size_t count = pins.count() == 0 ? 0 : pair.layouts().size();
    m_before->clear();
    m_after->clear();
    for (std::size_t index = 0; index < count; ++index) {
        const QString name = toQt(printable(pair.names().at(index)));
        m_before->addItem(name);
        m_after->addItem(name);
    }
    m_after->setCurrentIndex(count > 1 && pair.picked() > 0 ? static_cast<int>(pair.picked()) : -1);
    for (QWidget* part : std::initializer_list<QWidget*>{m_maps, m_table, m_before, m_arrow, m_after})
        part->setVisible(count > 1);
    if (count < 2)
        showTable(false);
    const Pins::Layout& present = m_workspace.result();
    m_cure->setVisible(count < 2 && present && canReplan(*present) && worstSeverity(*present) == Severity::Error);
    m_edit->setVisible(count > 0);
    m_pin->setText(count == 0 ? "Pin this layout" : "Pin");
    m_pin->setEnabled(!pins.holds(m_workspace.result()));
}

QString CompareBar::shownNameOf(const Pins::Layout& layout) const {
    ComparedPair& pair = ComparedPair::of(m_workspace);
    const auto at = std::ranges::find(pair.layouts(), layout, &NamedLayout::result) - pair.layouts().begin();
    return toQt(printable(pair.names().at(static_cast<std::size_t>(at))));
}

void CompareBar::pick(const Pins::Layout& layout) {
    const Pins::Layout present = m_workspace.result();
    m_workspace.editPins([&](Pins& pins) {
        if (const Pins::Layout other = pins.against(present); layout == pins.baseline())
            pins.setBaseline(other);
        pins.pick(layout, present);
    });
}

void CompareBar::setBaseline(const Pins::Layout& layout) {
    const Pins::Layout present = m_workspace.result();
    m_workspace.editPins([&](Pins& pins) {
        const Pins::Layout other = pins.against(present);
        pins.pick(other == layout || other == pins.baseline() ? pins.baseline() : other, present);
        pins.setBaseline(layout);
    });
}

void CompareBar::askForName(const Pins::Layout& layout) {
    auto* dialog = new QInputDialog(this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle("Rename the layout");
    dialog->setLabelText("Its name here and in reports. With none, it is named for what differs.");
    dialog->setTextValue(shownNameOf(layout));
    connect(dialog, &QInputDialog::textValueSelected, this, [this, layout](const QString& name) {
        m_workspace.editPins([&](Pins& pins) { pins.rename(layout, name.simplified().toStdString()); });
    });
    dialog->open();
}

void CompareBar::addActionsFor(QMenu& menu, const Pins::Layout& layout) {
    const QString name = shownNameOf(layout).replace("&", "&&");
    menu.addAction("Rename “" + name + "”…", this, [this, layout] { askForName(layout); });
    if (layout != m_workspace.pinned())
        menu.addAction("Make it the baseline", this, [this, layout] { setBaseline(layout); });
    if (m_workspace.pins().holds(layout))
        menu.addAction("Unpin it", this,
                       [this, layout] { m_workspace.editPins([&](Pins& pins) { pins.remove(layout); }); });
}

void CompareBar::fillEditMenu(QMenu& menu) {
    menu.clear();
    if (!m_workspace.pinned())
        return;
    addActionsFor(menu, m_workspace.pinned());
    if (const Pins::Layout other = m_workspace.pins().against(m_workspace.result()); other != m_workspace.pinned()) {
        menu.addSeparator();
        addActionsFor(menu, other);
    }
    menu.addSeparator();
    menu.addAction("Unpin all", &m_workspace, &Workspace::unpin);
}

void CompareBar::addCure() {
    const Pins::Layout present = m_workspace.result();
    const std::vector<RootCause> causes = causesIn(*present);
    if (causes.empty())
        return;
    setNotice("A cure is being sought.");
    m_filling.start([this, present, fault = causes.front().index](const Job::Line& line) {
        const Remedies remedies = findRemedies(*present, present->review.findings.at(fault));
        if (!remedies.cure)
            throw InputError(remedies.whyNone);
        line.deliver([this, present, cure = *remedies.cure] {
            m_workspace.editPins([&](Pins& pins) {
                pins.setBaseline(present);
                pins.add({"", cure.result});
                pins.pick(cure.result, present);
            });
            setNotice("");
        });
    });
}

void CompareBar::fill(Varied varied) {
    const Pins::Layout present = m_workspace.result();
    if (!present)
        return;
    setNotice(fmt::format("The other {} are being planned.", nameOf(varied)));
    m_filling.start([this, present, varied](const Job::Line& line) {
        line.deliver([this, present, found = variationsOf(*present, varied, [&line] { line.check(); })] {
            m_workspace.editPins([&](Pins& pins) {
                pins.setBaseline(present);
                for (const Pins::Layout& layout : found.results) {
                    const auto isAlike = [&](const NamedLayout& pin) {
                        return commandLine(*pin.result) == commandLine(*layout);
                    };
                    if (std::ranges::none_of(pins.with(present), isAlike))
                        pins.add({"", layout});
                }
                const std::vector<NamedLayout> all = pins.with(present);
                pins.pick(all.at(std::min(challengerIn(all), all.size() - 1)).result, present);
            });
            setNotice(joined(found.leftOut, " "));
            showTable(m_workspace.pins().count() > 2);
        });
    });
}

} // namespace kvatlas
